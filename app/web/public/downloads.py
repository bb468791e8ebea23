"""A release's files."""

from collections.abc import AsyncIterator, Iterator
from hashlib import sha256

from anyio import CapacityLimiter
from anyio.lowlevel import RunVar
from anyio.to_thread import run_sync
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import StreamingResponse

from app.formats.release import dictionary
from app.formats.release.dictionary import File
from app.pipeline.release.exporting import Export
from app.pipeline.release.snapshots import file_chunks
from app.store.db.reading import read_only
from app.store.record.catalogue import has_model
from app.views.evidence.releases import find_release, require_release
from app.web.attachments import saved_as
from app.web.caching import FROZEN
from app.web.context import engine_of, site_of

router = APIRouter(include_in_schema=False)

#: A file that ends within so many bytes and chunks is sent whole, and so can be cached.
_WHOLE_BYTES, _WHOLE_CHUNKS = 2**20, 100
_PART_BYTES, _PART_CHUNKS = 2**16, 32
#: Threads, and so connections, that all downloads share. The rest stay free for pages.
_WRITERS = 2
_writers: RunVar[CapacityLimiter] = RunVar("writers")


def _limiter() -> CapacityLimiter:
    if (limiter := _writers.get(None)) is None:
        _writers.set(limiter := CapacityLimiter(_WRITERS))
    return limiter


def _export(request: Request, name: str, file: File, model: str | None) -> Export:
    table = file in dictionary.TABLES
    if model is not None and not table:
        raise HTTPException(422, f"model: {file.name} always covers every model.")
    with read_only(engine_of(request)) as connection:
        release = (find_release if table else require_release)(connection, name)
        if model is not None and not has_model(connection, model):
            raise HTTPException(404, "There is no such model.")
    return Export(engine_of(request), release, site_of(request), model)


def _gather(chunks: Iterator[bytes], size: int, most: int) -> tuple[bytes, bool]:
    """A file's next bytes, and whether they are its last. Long work can give empty chunks."""
    gathered = bytearray()
    for count, chunk in enumerate(chunks, 1):
        gathered += chunk
        if len(gathered) > size or count >= most:
            return bytes(gathered), False
    return bytes(gathered), True


async def _stream(head: bytes, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """A fault from here on breaks the connection, so no client takes a part for the whole."""
    yield head
    ended = False
    while not ended:
        part, ended = await run_sync(_gather, chunks, _PART_BYTES, _PART_CHUNKS, limiter=_limiter())
        yield part


@router.get("/releases/{name}/{file_name}")
async def release_file(
    request: Request, name: str, file_name: str, model: str | None = None
) -> Response:
    file = dictionary.FILES.get(file_name)
    if file is None:
        raise HTTPException(404, f"A release has these files: {', '.join(dictionary.FILES)}.")
    model = model or None
    export = await run_sync(_export, request, name, file, model, limiter=_limiter())
    release = export.release
    # Files saved under their own names make a folder that `verify` and `sha256sum` can check.
    saved = f"{model}-{file.name}" if model else file.name
    if release and file is dictionary.SNAPSHOT:
        saved = f"refusal-observatory-release-{release.number}.zip"
    headers = saved_as(saved)
    if release:
        headers["x-release"] = str(release.number)
        if file.frozen and name.isdigit():
            tag = sha256(ascii((release.hash, file.name, model)).encode()).hexdigest()[:32]
            headers |= FROZEN | {"etag": f'"{tag}"'}
    chunks = file_chunks(export, file)
    head, whole = await run_sync(_gather, chunks, _WHOLE_BYTES, _WHOLE_CHUNKS, limiter=_limiter())
    if whole:
        return Response(head, headers=headers, media_type=file.media_type)
    return StreamingResponse(_stream(head, chunks), headers=headers, media_type=file.media_type)
