"""The latest release's files in a static copy, at `releases/latest/`."""

from collections.abc import Iterator
from dataclasses import replace

from app.domain.errors import InputError
from app.formats.release import dictionary
from app.formats.release.dictionary import File
from app.pipeline.release.exporting import Export
from app.pipeline.release.snapshots import file_chunks
from app.store.published import growth
from app.store.record.releases import get_release
from app.web.export.addresses import Address, Places
from app.web.export.folder import Folder, LedgerEntry

#: Past so many replies, the files that list them all outgrow what file hosts take.
MOST_REPLIES = 25_000
_OF_REPLIES = (
    *(dictionary.REPLIES, dictionary.EXACT_REPLIES, dictionary.EVIDENCE),
    *(dictionary.CHECKSUMS, dictionary.SNAPSHOT),
)
#: These go run by run, so a release that only adds later runs only adds rows at the end.
_GROWING = (dictionary.RATES, dictionary.SLICES, *dictionary.PARSER_ONLY)


def require_same_record(source: Export, folder: Folder) -> None:
    """An export from the wrong home would delete every page that has been cited."""
    last = max((entry.release for entry in folder.entries.values() if entry.release), default=None)
    if last is None:
        return
    number, digest = last
    found = source.read(get_release, number)
    if found is None or found.hash != digest:
        raise InputError(
            f"the folder holds a copy of another record: this one lacks its release {number}. "
            "Check OBSERVATORY_HOME and DATABASE_URL, or export to another folder"
        )


def write_downloads(
    source: Export, folder: Folder, places: Places, base: str, *, with_replies: bool
) -> None:
    if (release := source.release) is None:
        return
    for file in dictionary.FILES.values():
        if file in _OF_REPLIES and not with_replies:
            continue
        name = places.hold(Address(f"/releases/latest/{file.name}"), page=False)
        places.files[Address(f"/releases/{release.number}/{file.name}")] = name
        entry = LedgerEntry(file=name, stamp=base, release=(release.number, release.hash))
        old = folder.entries.get(name)
        if old and not (old.stamp == entry.stamp and folder.is_whole(old)):
            old = None
        if old and old.release == entry.release and folder.hash_of(name) == old.hash:
            folder.current.add(name)
        else:
            folder.write(entry, _chunks(source, file, folder, old))


def _chunks(source: Export, file: File, folder: Folder, old: LedgerEntry | None) -> Iterator[bytes]:
    if not (
        file in _GROWING
        and old
        and old.release
        and source.read(growth.only_appended, old.release[0])
        and folder.hash_of(old.file) == old.hash
    ):
        yield from file_chunks(source, file)
        return
    yield from folder.read(old.file)
    added = replace(source, since=old.release[0]).chunks(file)
    yield next(added).partition(b"\n")[2]  # Without the header.
    yield from added
