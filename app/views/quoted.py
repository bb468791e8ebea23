"""A model's name as a release had it, for whatever is quoted or frozen."""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.domain.rates import Release
from app.domain.runs import Series
from app.formats.words.quoted import qualified
from app.store.published.release_history import names_at


def quoted_names(connection: Connection, wanted: Sequence[tuple[Series, Release]]) -> list[str]:
    """No later rename reaches them. What format 1 published keeps its words, with no qualifier."""
    names = names_at(connection, [(series.model_id, release.number) for series, release in wanted])
    return [
        name if release.format == 1 else qualified(name, series)
        for name, (series, release) in zip(names, wanted, strict=True)
    ]


def quoted_name(connection: Connection, series: Series, release: Release) -> str:
    return quoted_names(connection, [(series, release)])[0]
