"""Read a chain of manifests back: what each release says that it published."""

import json
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from app.domain.errors import InputError
from app.domain.rates import Basis
from app.formats.release import manifest
from app.formats.release.manifest import ManifestEntry


class ManifestEdition(NamedTuple):
    """An edition as its manifest lists it."""

    release: int
    id: int
    run: int
    series: str
    model: str
    question_set: str
    question_set_version: str
    observed_at: datetime
    basis: Basis
    reasons: tuple[str, ...]
    parser_version: str
    interval_method: str
    observed: int
    planned: int
    #: These two are hashes.
    evidence: str
    rates: str
    # Format 1 lacks what follows, and each default is what it meant.
    codebook: int = 1
    outage: bool = False
    absent: Mapping[str, int] = {}


_LISTED = TypeAdapter(ManifestEdition)


def listed_from(release: int, entry: ManifestEntry) -> ManifestEdition:
    return _LISTED.validate_python(entry | {"release": release})


def require_known(name: str, found: Any, newest: int) -> None:
    if isinstance(found, int) and found > newest:
        raise InputError(
            f"{name} is in format {found}, and this program reads up to {newest}; "
            "upgrade refusal-observatory"
        )


class Chain:
    def __init__(self) -> None:
        #: Release n's is at n - 1.
        self.hashes: list[str] = []
        self.times: list[str] = []
        self.formats: set[int] = set()
        #: By run, oldest first.
        self.editions: defaultdict[int, list[ManifestEdition]] = defaultdict(list)
        #: (release, entry) by run.
        self.changes: dict[int, tuple[int, ManifestEntry]] = {}
        #: The last entry for each run, and those for notes. Format 1 has neither.
        self.meanings: dict[int, ManifestEntry] = {}
        self.notes: list[ManifestEntry] = []
        self.corrected: list[ManifestEntry] = []

    @property
    def covers_meanings(self) -> bool:
        return bool(self.formats - {1})

    def add(self, text: str) -> str | None:
        """Take the next manifest, and say what is wrong with its link, if anything is."""
        previous = self.hashes[-1] if self.hashes else None
        self.hashes.append(manifest.release_hash(text))
        number = len(self.hashes)
        found = json.loads(text)
        require_known(f"the manifest of release {number}", found["format"], manifest.FORMAT)
        self.formats.add(found["format"])
        self.times.append(found["published_at"])
        for entry in found["editions"]:
            listed = listed_from(number, entry)
            self.editions[listed.run].append(listed)
        self.changes.update((entry["run"], (number, entry)) for entry in found["changes"])
        if found["format"] != 1:
            self.meanings.update((entry["run"], entry) for entry in found["runs"])
            self.notes += found["notes"]
            self.corrected += found["corrected"]
        if found["release"] != number:
            return f"its manifest calls it release {found['release']!r}"
        if found["previous"] != previous:
            return f"its manifest names {found['previous']} as the hash before it, not {previous}"
        return None
