"""A whole release as one ZIP, written as it is sent, and the checksums of its files."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from io import RawIOBase
from threading import Lock
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from cachetools import LRUCache

from app.domain.errors import InputError
from app.formats.release import dictionary
from app.formats.release.dictionary import File
from app.pipeline.release.exporting import Export
from app.store.published.exports import withholding

# Hashing a large table means writing all of it, so a process does that once a release.
_digests: LRUCache[object, str] = LRUCache(1024)
_digests_lock = Lock()


def file_chunks(export: Export, file: File) -> Iterator[bytes]:
    """Any of `dictionary.FILES`. Chunks can be empty, to let a caller stop during long work."""
    if file is dictionary.SNAPSHOT:
        return _zipped(export)
    return _checksums(export) if file is dictionary.CHECKSUMS else export.chunks(file)


def _checksums(export: Export) -> Iterator[bytes]:
    withheld = export.read(withholding)
    for file in dictionary.CONTENTS:
        state = None if file.frozen else (withheld, export.site, export.unredacted)
        key = (export.engine.url, export.release, file.name, state)
        with _digests_lock:
            known = _digests.get(key)
        if known is None:
            digest = sha256()
            for chunk in export.chunks(file):
                digest.update(chunk)
                yield b""
            with _digests_lock:
                known = _digests[key] = digest.hexdigest()
        yield f"{known}  {file.name}\n".encode()


class _Spout(RawIOBase):
    """A file that cannot seek, and holds what is written only until it is taken."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: Any) -> int:
        self._held += data
        return len(data)

    def take(self) -> bytes:
        taken, self._held = bytes(self._held), bytearray()
        return taken


def _zipped(export: Export) -> Iterator[bytes]:
    assert export.release
    published = export.release.published_at.timetuple()[:6]
    withheld = export.read(withholding)
    spout, sums = _Spout(), []

    def add(archive: ZipFile, name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
        member, digest = ZipInfo(name, published), sha256()
        member.compress_type, member.external_attr = ZIP_DEFLATED, 0o100644 << 16
        with archive.open(member, "w", force_zip64=True) as out:
            for chunk in chunks:
                out.write(chunk)
                digest.update(chunk)
                yield spout.take()
        sums.append(f"{digest.hexdigest()}  {name}\n".encode())

    with ZipFile(spout, "w") as archive:
        for file in dictionary.CONTENTS:
            yield from add(archive, file.name, export.chunks(file))
            if file is dictionary.EXACT_REPLIES and export.read(withholding) != withheld:
                # The two files of replies would disagree, and so fail verification.
                raise InputError("text was withheld while the snapshot was written; try again")
        yield from add(archive, dictionary.CHECKSUMS.name, list(sums))
    yield spout.take()
