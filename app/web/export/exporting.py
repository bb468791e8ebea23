"""Write a static copy: follow the site's own links, and keep what has not changed."""

import asyncio
import zlib
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
from sqlalchemy import Engine

from app.domain.errors import InputError
from app.pipeline.release.exporting import Export
from app.settings import Settings
from app.store.db.reading import read_only
from app.store.published.exports import withholding
from app.store.published.growth import count_replies
from app.store.record.releases import get_release
from app.web.export.adapting import Feed, StaticPage
from app.web.export.addresses import INDEX, NOT_FOUND, NOWHERE, Address, Places
from app.web.export.downloads import MOST_REPLIES, require_same_record, write_downloads
from app.web.export.folder import Folder, LedgerEntry, open_folder
from app.web.export.stamps import Stamps, digest, read_stamps
from app.web.site import create_site

_LINKED: dict[str, type[StaticPage | Feed]] = {
    "text/html": StaticPage,
    "application/rss+xml": Feed,
    "application/xml": Feed,
}
#: No page links to these, and each gives way to a file of the operator's own.
_FOR_CRAWLERS = ("/robots.txt", "/sitemap.xml")
#: Without it, GitHub Pages drops every name that starts with an underscore.
_NO_JEKYLL = ".nojekyll"

#: Takes how many files are done, and how many are known of so far.
Progress = Callable[[int, int], None]


@dataclass(frozen=True, slots=True)
class Exported:
    release: int | None
    files: int
    size: int
    written: int
    removed: int
    with_replies: bool
    #: Pages that the site failed to make, which are left out.
    failed: list[str]


def export_site(
    engine: Engine,
    settings: Settings,
    path: Path,
    *,
    live: str | None = None,
    all_downloads: bool = False,
    progress: Progress = lambda done, known: None,
) -> Exported:
    """`live` is the address of a site with a server, for whatever the copy cannot do."""
    site = settings.config.site
    root = site.public_url or live or NOWHERE
    with open_folder(path) as folder:
        folder.require_free(INDEX)
        while True:
            with read_only(engine) as connection:
                release = get_release(connection)
                replies = count_replies(connection, release.number) if release else 0
                with_replies = all_downloads or replies <= MOST_REPLIES
                stamps = read_stamps(connection, settings, (live, with_replies))
            source, places = Export(engine, release, site), Places(root, live)
            require_same_record(source, folder)
            folder.current.clear()
            write_downloads(source, folder, places, stamps.base, with_replies=with_replies)
            copy = _Copy(folder, places, stamps, _note(live, with_replies), progress)
            asyncio.run(copy.write(engine, _at(settings, root)))
            folder.sweep()
            # Text that was withdrawn meanwhile may be in a file that was written before.
            if source.read(withholding) == stamps.withheld:
                break
        size = sum(entry.size or 0 for entry in folder.entries.values())
        return Exported(
            release=release.number if release else None,
            files=len(folder.entries),
            size=size,
            written=folder.written,
            removed=folder.removed,
            with_replies=with_replies,
            failed=copy.failed,
        )


def _at(settings: Settings, root: str) -> Settings:
    site = settings.config.site.model_copy(update={"public_url": root})
    return replace(settings, config=settings.config.model_copy(update={"site": site}))


def _note(live: str | None, with_replies: bool) -> str:
    if live:
        return "Search, comparisons, filters and lists of replies lead there."
    replies = "Every reply is in the downloads." if with_replies else "Ask the publisher for those."
    return f"It has no search, comparisons, filters or lists of replies. {replies}"


class _Copy:
    def __init__(
        self, folder: Folder, places: Places, stamps: Stamps, note: str, progress: Progress
    ) -> None:
        self._folder, self._places, self._stamps = folder, places, stamps
        self._note, self._progress = note, progress
        self._before = {entry.address: entry for entry in folder.entries.values()}
        #: A page cannot be adapted until it is known what the copy holds, so it waits, packed.
        self._fetched: dict[Address, tuple[type[StaticPage | Feed], bytes]] = {}
        self._moved: dict[Address, Address] = {}
        self.failed: list[str] = []

    async def write(self, engine: Engine, settings: Settings) -> None:
        site = create_site(engine, settings)
        site.state.address_in_copy = self._places.printed
        transport = httpx.ASGITransport(site, raise_app_exceptions=False)
        self._client = httpx.AsyncClient(
            transport=transport, base_url=NOWHERE, headers={"accept-encoding": "identity"}
        )
        stopped = None
        async with site.router.lifespan_context(site), self._client:
            try:
                await self._write()
            except (InputError, OSError) as error:  # The site's task group would wrap it.
                stopped = error
        if stopped:
            raise stopped

    async def _write(self) -> None:
        folder, places = self._folder, self._places
        for address in self._stamps.permanent:
            places.hold(address, page=True)
        extra = [Address(p) for p in _FOR_CRAWLERS if not folder.is_foreign(p[1:])]
        start = [Address("/"), *self._stamps.unlinked, *self._stamps.corrected]
        found = await self._crawl(start if places.root == NOWHERE else start + extra)
        for address, target in self._moved.items():
            if target in places.files:
                places.files[address] = places.files[target]
        # The front page comes last, so that a folder that is being served has no dead link.
        for address in (*self._stamps.permanent, *reversed(found)):
            await self._save(address)
            self._progress(len(folder.current), len(places.files))
        if places.root not in (NOWHERE, places.live) and not folder.is_foreign(NOT_FOUND):
            lost = Address(f"/{NOT_FOUND}")
            places.files[lost] = NOT_FOUND
            page = StaticPage(lost, (await self._get(lost)).content, places)
            self._store(lost, page.adapted(self._note), [])
        if not folder.is_foreign(_NO_JEKYLL):
            folder.write(LedgerEntry(file=_NO_JEKYLL), [])

    async def _crawl(self, start: list[Address]) -> list[Address]:
        """The held addresses that can be reached, apart from those that were listed."""
        waiting, seen, found = deque(start), set(start), []
        if self._places.live:  # Its status is that of now, and not of the export.
            seen.add(Address("/status"))
        while waiting:
            address = waiting.popleft()
            links = await self._visit(address)
            if address in self._places.files:
                found.append(address)
            for link in links:
                if link not in seen and not link.is_listed:
                    seen.add(link)
                    waiting.append(link)
            self._progress(len(found), len(seen) + len(self._stamps.permanent))
        return found

    def _unchanged(self, address: Address) -> LedgerEntry | None:
        old, stamp = self._before.get(str(address)), self._stamps.of(address)
        return old if old and stamp and old.stamp == stamp and self._folder.is_whole(old) else None

    async def _visit(self, address: Address) -> Iterable[Address]:
        if old := self._unchanged(address):
            self._places.hold(address, page=old.file.endswith(INDEX))
            return map(Address.of, old.links)
        response = await self._get(address)
        if response.has_redirect_location:
            target = self._moved[address] = Address.of(response.headers["location"])
            return [target] if target.may_be_held else []
        if response.is_client_error:
            self._places.unknown.add(address)
        elif response.is_server_error:
            self.failed.append(str(address))
        if not response.is_success:
            return []
        kind = _kind_of(response)
        self._places.hold(address, page=kind is StaticPage)
        if kind is None:
            self._store(address, response.content, [])
            return []
        self._fetched[address] = kind, zlib.compress(response.content, 1)
        return kind(address, response.content, self._places).links()

    async def _get(self, address: Address) -> httpx.Response:
        response = await self._client.get(str(address))
        if response.status_code == httpx.codes.SERVICE_UNAVAILABLE:
            raise InputError(f"the database did not answer for {address}; export again")
        return response

    async def _save(self, address: Address) -> None:
        name = self._places.files[address]
        if name in self._folder.current:
            return
        old = self._unchanged(address)
        if old and old.file == name and old.led == self._led(old.links):
            self._folder.current.add(name)
            return
        if address in self._fetched:
            kind, packed = self._fetched.pop(address)
            content = zlib.decompress(packed)
        else:
            response = await self._get(address)
            if not response.is_success:
                raise InputError(f"the site failed to make {address}, so the export stopped")
            if (linked := _kind_of(response)) is None:
                self._store(address, response.content, [])
                return
            kind, content = linked, response.content
        page = kind(address, content, self._places)
        # Which rates have pages changes only with a stamp, and they are most of the links.
        links = sorted({str(link) for link in page.links() if link.section != "rates"})
        self._store(address, page.adapted(self._note), links)

    def _led(self, links: list[str]) -> str:
        return digest(*(self._places.files.get(Address.of(link)) for link in links))

    def _store(self, address: Address, content: bytes, links: list[str]) -> None:
        entry = LedgerEntry(file=self._places.files[address], address=str(address))
        if stamp := self._stamps.of(address):
            entry.stamp, entry.links, entry.led = stamp, links, self._led(links)
        if entry.file.endswith(".csv"):
            content = content.replace(NOWHERE.encode(), b"")
        self._folder.write(entry, [content])


def _kind_of(response: httpx.Response) -> type[StaticPage | Feed] | None:
    return _LINKED.get(response.headers.get("content-type", "").partition(";")[0])
