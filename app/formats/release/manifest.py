"""A release's manifest: what it adds, as hashes, and the hash of the release before.

Published hashes depend on every detail here. A manifest is stored as it was written, and `chain`
reads every format. Format 2 added each edition's `codebook`, `outage` and `absent`, the
entries that `meaning` writes for runs and notes, and corrected rates, which are listed whole.
"""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from app.domain.changes import Change
from app.domain.rates import Edition, Evidence, Figures
from app.domain.runs import Series

FORMAT = 2

ManifestEntry = dict[str, Any]

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def timestamp(moment: datetime) -> str:
    """ISO 8601 in UTC, to the second."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def canonical(value: object) -> str:
    return _CANONICAL.encode(value)


def evidence_hash(evidence: Iterable[Evidence]) -> str:
    """SHA-256 over one JSON array a line, in the order of reply ids."""
    digest = sha256()
    for row in evidence:
        digest.update(canonical(row).encode() + b"\n")
    return digest.hexdigest()


def rates_hash(slices: Iterable[tuple[int, Figures, int | None]]) -> str:
    """SHA-256 of an edition's rows, each (id, figures, id revised), in the order of their ids."""
    rows = [[number, *figures.stored().values(), revises] for number, figures, revises in slices]
    return sha256(canonical(rows).encode()).hexdigest()


def edition_entry(edition: Edition, series: Series, rates: str) -> ManifestEntry:
    """`rates` is the edition's `rates_hash`."""
    return {
        "id": edition.id,
        "run": edition.run_id,
        "series": series.id,
        "model": series.model_id,
        "question_set": series.set_name,
        "question_set_version": series.set_version,
        "observed_at": timestamp(edition.observed_at),
        "basis": edition.basis,
        "reasons": list(edition.reasons),
        "parser_version": edition.parser_version,
        "interval_method": edition.interval_method,
        "observed": edition.observed,
        "planned": edition.planned,
        "evidence": edition.evidence_hash,
        "rates": rates,
        "codebook": edition.codebook,
        "outage": edition.outage,
        "absent": dict(edition.absent),
    }


def change_entry(change: Change) -> ManifestEntry:
    finding = change.finding
    return {
        "id": change.id,
        "run": change.run_id,
        "series": change.series_id,
        "confirmed": change.confirmed_by is not None,
        "last_before": timestamp(finding.last_before),
        "first_after": timestamp(finding.first_after),
        "shifts": [
            {
                "category": shift.category,
                "outcome": shift.outcome,
                "before": _fixed(shift.before),
                "after": _fixed(shift.after),
                "difference": _fixed(shift.difference.value),
                "ci_low": _fixed(shift.difference.low),
                "ci_high": _fixed(shift.difference.high),
            }
            for shift in (finding.headline, *finding.others)
        ],
    }


def _fixed(value: float) -> float:
    # Adding 0.0 turns -0.0 and whole numbers into the one spelling.
    return round(value, 6) + 0.0


def write_manifest(
    number: int,
    published_at: datetime,
    previous: str | None,
    editions: Sequence[ManifestEntry],
    changes: Sequence[ManifestEntry],
    runs: Sequence[ManifestEntry],
    notes: Sequence[ManifestEntry],
    corrected: Sequence[ManifestEntry],
) -> str:
    """One line of ASCII JSON. `previous` is the hash of the release before."""
    return canonical(
        {
            "format": FORMAT,
            "release": number,
            "published_at": timestamp(published_at),
            "previous": previous,
            "editions": editions,
            "changes": changes,
            "runs": runs,
            "notes": notes,
            "corrected": corrected,
        }
    )


def release_hash(manifest: str) -> str:
    return sha256(manifest.encode()).hexdigest()
