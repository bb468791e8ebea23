"""What a model's recent runs say about its next ones."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, exists, func, select

from app.domain.counts import Tally
from app.domain.replies import FAULTS, Kind
from app.store.published.lines import editions_before
from app.store.record import releases
from app.store.record.catalogue import select_series, series_from
from app.store.record.model_states import is_model
from app.store.schema.record import question_sets, replies, runs, series

_RUNS = 4
_LEAST_REPLIES = 5


class TokenUse(NamedTuple):
    """The mean tokens of one call, over so many stored `replies`. With none, it is a guess."""

    sent: float
    received: float
    replies: int = 0


def series_asked_as(
    connection: Connection, model_ids: Collection[str], set_name: str, settings: Mapping[str, Any]
) -> list[str]:
    """The ids of a model's series with these settings, on any version of a set."""
    query = select_series().where(question_sets.c.name == set_name)
    rows = (connection.execute(query.where(is_model(series.c.model_id, key))) for key in model_ids)
    found = (series_from(row) for each in rows for row in each)
    return sorted({each.id for each in found if each.settings == settings})


def token_use(
    connection: Connection, series_ids: list[str], uncounted: TokenUse
) -> TokenUse | None:
    """Over their latest runs. A reply without counts is charged as `uncounted`, and so here."""
    answered = replies.c.kind.not_in([kind.value for kind in FAULTS])
    latest = (
        select(runs.c.id)
        .where(runs.c.series_id.in_(series_ids))
        .where(exists().where(replies.c.run_id == runs.c.id, answered).correlate(runs))
        .order_by(runs.c.observed_at.desc())
        .limit(_RUNS)
    )

    def mean(column: ColumnElement[int], otherwise: float) -> ColumnElement[float]:
        blocked = replies.c.kind == Kind.BLOCKED.value
        return func.avg(func.coalesce(column, case((blocked, 0), else_=otherwise)))

    query = select(
        mean(replies.c.input_tokens, uncounted.sent),
        mean(replies.c.output_tokens, uncounted.received),
        func.count(),
    ).where(replies.c.run_id.in_(latest), answered)
    sent, received, number = connection.execute(query).one()
    return TokenUse(float(sent), float(received), number) if number >= _LEAST_REPLIES else None


def recent_tallies(connection: Connection, series_ids: list[str]) -> list[Tally]:
    """Of the latest complete runs that were asked one version of the set."""
    now = releases.database_time(connection)
    found = editions_before(connection, series_ids, now, _RUNS, complete=True)
    alike = [edition.id for edition in found if edition.series_id == found[-1].series_id]
    return list(releases.tallies_of(connection, alike).values())
