"""Count traffic in Postgres. Each request is a question of its own, so none is kept here."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from sys import intern
from typing import Any, NamedTuple

from sqlalchemy import ARRAY, ColumnElement, Connection, Double, Select, Text, cast, func, select
from sqlalchemy.dialects.postgresql import array

from app.domain.changes import Change
from app.domain.codes import OBSERVED, OUTCOMES, Code
from app.domain.counts import Counts
from app.domain.rates import Evidence, Facet, class_hash
from app.domain.runs import Run
from app.domain.traffic import Conversation
from app.store.record.changes import change_from, select_changes
from app.store.record.codes import STREAM, code_up_to
from app.store.record.runs import run_from
from app.store.schema.columns import ExactText
from app.store.schema.record import changes, codes, questions, replies, runs

_LABELS = [questions.c[facet.value] for facet in Facet]


class TaskDay(NamedTuple):
    """One task in one run."""

    run_id: int
    task: str
    observed: int
    missing: int
    #: Those with an observed reply.
    conversations: int
    #: For each outcome asked for: the sum, over the conversations, of its share in each.
    shares: Sequence[float]


def days_of(connection: Connection, series_id: str) -> list[Run]:
    """Oldest first."""
    query = select(runs).where(runs.c.series_id == series_id).order_by(runs.c.observed_at)
    return [run_from(row) for row in connection.execute(query)]


def run_at(connection: Connection, series_id: str, start: datetime) -> Run | None:
    query = select(runs).where(runs.c.series_id == series_id, runs.c.observed_at == start)
    row = connection.execute(query).one_or_none()
    return None if row is None else run_from(row)


def changes_of(connection: Connection, series_id: str) -> list[Change]:
    """Oldest first."""
    query = select_changes().where(changes.c.series_id == series_id)
    return [change_from(row) for row in connection.execute(query.order_by(changes.c.observed_at))]


def hours_of(connection: Connection, run_id: int) -> tuple[datetime, datetime]:
    """When a day's first and last requests came."""
    query = select(func.min(replies.c.asked_at), func.max(replies.c.asked_at))
    first, last = connection.execute(query.where(replies.c.run_id == run_id)).one()
    return first, last


def select_coded(
    run_ids: Sequence[int], parser_version: str, last_verdict: int = 0
) -> Select[*tuple[Any, ...]]:
    """These runs' replies, for the functions below that take `coded`."""
    code = code_up_to(last_verdict)
    version = (codes.c.reply_id == replies.c.id) & (codes.c.parser_version == parser_version)
    joined = replies.join(codes, version).join(questions)
    return with_code(select().select_from(joined).where(replies.c.run_id.in_(run_ids)), code)


def with_code(
    query: Select[*tuple[Any, ...]], code: ColumnElement[Any]
) -> Select[*tuple[Any, ...]]:
    """Make `coded` of any query that joins replies to their questions."""
    return query.with_only_columns(
        replies.c.id,
        replies.c.run_id,
        replies.c.asked_at,
        questions.c.class_id,
        *_LABELS,
        code.label("code"),
    )


def counts_of(connection: Connection, run_id: int, parser_version: str) -> Counts:
    rows = select_coded([run_id], parser_version).subquery()
    query = select(rows.c.code, func.count()).group_by(rows.c.code)
    return Counts(**{row[0]: row[1] for row in connection.execute(query)})


def last_reply_id(connection: Connection, coded: Select[*tuple[Any, ...]]) -> int:
    return connection.scalar(coded.with_only_columns(func.max(replies.c.id))) or 0


def evidence_in(connection: Connection, coded: Select[*tuple[Any, ...]]) -> Iterator[Evidence]:
    """In the order of reply ids."""
    query = coded.add_columns(questions.c.prompt_hash, replies.c.text_hash).order_by(replies.c.id)
    with connection.execute(query, execution_options=STREAM) as rows:
        for number, _, _, class_id, *labels, code, prompt_hash, text_hash in rows:
            hashed = class_hash(class_id)
            yield Evidence._make((number, hashed, *labels, prompt_hash, text_hash, Code(code)))


def conversations_in(
    connection: Connection, coded: Select[*tuple[Any, ...]]
) -> Iterator[tuple[Conversation, int]]:
    """Each kind of conversation, with how many are like it. There are few kinds."""
    rows = coded.subquery()
    keys = [*(rows.c[facet.value] for facet in Facet), rows.c.code]
    cells = select(rows.c.class_id, *keys, cast(func.count(), Text).label("times"))
    inner = cells.group_by(rows.c.class_id, *keys).subquery()
    parts = func.array_agg(array(list(inner.c)[1:]), type_=ARRAY(ExactText, dimensions=2))
    kinds = select(parts.label("parts")).group_by(inner.c.class_id).subquery()
    query = select(kinds.c.parts, func.count()).group_by(kinds.c.parts)
    with connection.execute(query, execution_options=STREAM) as found:
        for cells_of_one, number in found:
            conversation = [
                (dict(zip(Facet, map(intern, labels), strict=True)), Code(code), int(times))
                for *labels, code, times in cells_of_one
            ]
            yield conversation, number


def task_days(
    connection: Connection, coded: Select[*tuple[Any, ...]], outcomes: Sequence[str]
) -> list[TaskDay]:
    rows = coded.subquery()

    def among(wanted: Sequence[Code]) -> ColumnElement[int]:
        return func.count().filter(rows.c.code.in_([code.value for code in wanted]))

    each = (
        select(rows.c.run_id, rows.c.task, func.count().label("rows"), among(OBSERVED).label("n"))
        .add_columns(*(among(OUTCOMES[outcome]).label(outcome) for outcome in outcomes))
        .group_by(rows.c.run_id, rows.c.task, rows.c.class_id)
        .subquery()
    )
    n = func.nullif(each.c.n, 0)
    shares = (func.coalesce(func.sum(cast(each.c[name], Double) / n), 0) for name in outcomes)
    sizes = (func.sum(each.c.n), func.sum(each.c.rows), func.count(n))
    query = select(each.c.run_id, each.c.task, *sizes, *shares)
    query = query.group_by(each.c.run_id, each.c.task)
    return [
        TaskDay(run_id, task, int(observed), int(total - observed), conversations, sums)
        for run_id, task, observed, total, conversations, *sums in connection.execute(query)
    ]
