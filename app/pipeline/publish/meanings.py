"""A run's entry in a manifest, from the record."""

from sqlalchemy import Connection

from app.domain.changes import Change
from app.domain.rates import Basis, Edition
from app.domain.runs import Series
from app.formats.release.manifest import ManifestEntry, timestamp
from app.formats.release.meaning import RunMeaning
from app.formats.release.rows import ChangeExtent
from app.store.published import exports
from app.store.record import catalogue, codes, runs


def extent_of(change: Change) -> ChangeExtent:
    return ChangeExtent(**{name: getattr(change.finding, name) for name in ChangeExtent._fields})


def temperature_of(series: Series) -> float | None:
    temperature = series.settings.get("temperature")
    return float(temperature) if isinstance(temperature, int | float) else None


def meaning_of(connection: Connection, edition: Edition) -> ManifestEntry:
    """As of the last edition that a release has of the run."""
    run_id = edition.run_id
    series = catalogue.get_series(connection, edition.series_id)
    meaning, shared = RunMeaning(), {"temperature": temperature_of(series)}
    for row in codes.described_replies(connection, edition):
        basis = Basis.REVIEWED if row.verdict else Basis.PARSER
        meaning.add(row._asdict() | shared | {"asked_at": timestamp(row.asked_at), "basis": basis})
    change = exports.changes_by_run(connection, [run_id], edition.release).get(run_id)
    origin = runs.get_run(connection, run_id).origin
    return meaning.entry(run_id, origin, series.source, extent_of(change) if change else None)
