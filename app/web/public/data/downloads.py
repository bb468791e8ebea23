"""A release's files."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.metadata import version

from anyio import sleep
from anyio.to_thread import run_sync
from cachetools import LRUCache
from fastapi import APIRouter, HTTPException, Request, Response
from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from app.formats.release import dictionary
from app.formats.release.dictionary import File
from app.pipeline.release.exporting import Export
from app.pipeline.release.snapshots import file_chunks
from app.store.db.reading import read_only
from app.store.published.exports import withholding
from app.store.record.catalogue import has_model
from app.views.evidence.releases import find_release, require_release
from app.web.attachments import saved_as
from app.web.caching import FROZEN
from app.web.context import engine_of, site_of
from app.web.file_response import KeptResponse
from app.web.kept_files import KeptFiles, gather
from app.web.parameters import ForExcel
from app.web.turns import queues_of

router = APIRouter(include_in_schema=False)

#: A file that ends within so many bytes and seconds is sent whole, and cached like a page.
_SMALL_BYTES, _SMALL_SECONDS = 2**20, 1.0
_NEVER_SMALL = (dictionary.SNAPSHOT, dictionary.CHECKSUMS)
_WITH_TEXT = (dictionary.NOTES, dictionary.REPLIES, dictionary.EXACT_REPLIES, *_NEVER_SMALL)
_WATCH_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class _Download:
    export: Export
    headers: dict[str, str]
    #: `withholding`, for a file that holds replies' text.
    withheld: object


class Downloads:
    """What a site remembers of its downloads."""

    def __init__(self, engine: Engine, megabytes: int) -> None:
        self._engine = engine
        self.files = KeptFiles(megabytes * 10**6)
        #: By the record's generation and the address, so that a repeat needs no query.
        self.known: LRUCache[object, _Download] = LRUCache(256)

    async def watch(self) -> None:
        """Take withdrawn text off the disk, even if nobody asks for its file again."""
        try:
            while True:
                await sleep(_WATCH_SECONDS)
                with suppress(SQLAlchemyError):
                    await self.files.drop_stale(self._withholding)
        finally:
            self.files.clear()

    def _withholding(self) -> object:
        with read_only(self._engine) as connection:
            return withholding(connection)


@cache
def _program() -> str:
    return version("refusal-observatory")


def _find(request: Request, name: str, file: File, model: str | None) -> _Download:
    table = file in dictionary.TABLES
    if model is not None and not table:
        raise HTTPException(422, f"model: {file.name} always covers every model.")
    with read_only(engine_of(request)) as connection:
        release = (find_release if table else require_release)(connection, name)
        if model is not None and not has_model(connection, model):
            raise HTTPException(404, "There is no such model.")
        export = Export(engine_of(request), release, site_of(request), model)
        withheld = withholding(connection) if file in _WITH_TEXT else None
        tag = _tag(export, file, withheld)
    # Files saved under their own names make a folder that `verify` and `sha256sum` can check.
    saved = f"{model}-{file.name}" if model else file.name
    if release and file is dictionary.SNAPSHOT:
        saved = f"refusal-observatory-release-{release.number}.zip"
    headers = saved_as(saved) | {"etag": tag}
    if release:
        headers["x-release"] = str(release.number)
        headers |= FROZEN if file.frozen and name.isdigit() else {}
    return _Download(export, headers, withheld)


def _tag(export: Export, file: File, withheld: object) -> str:
    """A hash of all that the file's bytes depend on."""
    parts: tuple[object, ...] = (export.release and export.release.hash, file.name, export.model_id)
    if not file.frozen:
        parts += (withheld, export.site.model_dump_json(), _program())
    return f'"{sha256(ascii(parts).encode()).hexdigest()[:32]}"'


@router.get("/releases/{name}/{file_name}")
async def release_file(
    request: Request, name: str, file_name: str, model: str | None = None, excel: ForExcel = False
) -> Response:
    file = dictionary.FILES.get(file_name)
    if file is None:
        raise HTTPException(404, f"A release has these files: {', '.join(dictionary.FILES)}.")
    downloads: Downloads = request.app.state.downloads
    generation, queues = request.scope["generation"], queues_of(request)
    address = (generation, name, file.name, model)
    if generation is None or (found := downloads.known.get(address)) is None:
        async with queues.reading.take(request):
            found = await run_sync(_find, request, name, file, model or None)
        downloads.known[address] = found
    headers = found.headers
    if marked := excel and file.name.endswith(".csv"):
        headers = headers | {"etag": f'{headers["etag"][:-1]}-excel"'}

    def make() -> Iterator[bytes]:
        yield from [BOM_UTF8] * marked
        yield from file_chunks(found.export, file)

    tag = headers["etag"]
    if file not in _NEVER_SMALL and not downloads.files.knows(tag):
        # Replies are slow to read, so they do not share the queue of the small tables.
        async with (queues.reply_files if file in _WITH_TEXT else queues.tables).take(request):
            body, whole = await run_sync(lambda: gather(make(), _SMALL_BYTES, _SMALL_SECONDS))
        if whole:
            return Response(body, headers=headers, media_type=file.media_type)
    downloads.files.admit(tag)
    return KeptResponse(downloads.files, make, found.withheld, headers, file.media_type)
