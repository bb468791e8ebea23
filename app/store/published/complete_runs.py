"""Complete runs as the parser coded them: what comparisons and pooled measures are made from."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, exists, func, select

from app.domain.codes import Code
from app.domain.rates import Basis, Edition
from app.domain.runs import PROBE, TRAFFIC, Series
from app.store.record.catalogue import count_questions, select_series, series_from
from app.store.record.labels import select_labels
from app.store.record.releases import edition_from, in_force, select_editions
from app.store.record.replaced_sets import is_replaced
from app.store.schema.record import (
    codes,
    editions,
    models,
    question_sets,
    questions,
    replies,
    series,
)


def _with_complete_run(connection: Connection, *where: ColumnElement[bool]) -> list[Series]:
    published = exists().where(editions.c.series_id == series.c.id, editions.c.complete)
    query = select_series().where(published, series.c.source != TRAFFIC, *where)
    query = query.order_by(question_sets.c.name, series.c.set_id, series.c.model_id, series.c.id)
    return [series_from(row) for row in connection.execute(query)]


def comparable_series(connection: Connection, set_id: int | None = None) -> list[Series]:
    """By set, then model."""
    wanted = ~is_replaced(series.c.set_id) if set_id is None else series.c.set_id == set_id
    return _with_complete_run(connection, wanted)


def archive_behind(connection: Connection, own: Series) -> int | None:
    """The public imported set that holds most of a tracked set's prompts, if one holds half."""
    if own.private or own.source.name != PROBE:
        return None
    ours = select(questions.c.prompt_hash).where(questions.c.set_id == own.set_id)
    imported = select(series.c.set_id).join(question_sets).where(~question_sets.c.private)
    imported = imported.where(series.c.source.not_in((PROBE, TRAFFIC)))
    imported = imported.where(question_sets.c.version != own.set_version)
    shared = func.count(questions.c.prompt_hash.distinct())
    query = (
        select(questions.c.set_id)
        .where(questions.c.set_id.in_(imported), questions.c.prompt_hash.in_(ours))
        .group_by(questions.c.set_id)
        .having(2 * shared >= count_questions(connection, own.set_id))
        .order_by(shared.desc(), questions.c.set_id.desc())
    )
    set_id: int | None = connection.scalar(query.limit(1))
    return set_id


def family_series(
    connection: Connection, family: str, release: int | None, edit: int
) -> list[Series]:
    """Of the models that had that family after that edit of the labels."""
    labels = select_labels(edit).subquery()
    members = select(labels.c.model_id).where(labels.c.family == family)
    by_then = [] if release is None else [editions.c.release <= release]
    published = exists().where(editions.c.series_id == series.c.id, editions.c.complete, *by_then)
    current = ~is_replaced(series.c.set_id, release)
    return _with_complete_run(connection, series.c.model_id.in_(members), published, current)


def family_names(connection: Connection) -> list[str]:
    """Those that have a page."""
    published = exists().where(editions.c.series_id == series.c.id, editions.c.complete)
    named = select(models.c.family).join(series).where(models.c.family.is_not(None), published)
    return sorted(connection.scalars(named.where(series.c.source != TRAFFIC).distinct()))


def complete_runs(
    connection: Connection,
    series_id: str,
    limit: int,
    *,
    start: datetime | None = None,
    before: datetime | None = None,
    release: int | None = None,
) -> list[Edition]:
    """Newest first."""
    query = select_editions().where(in_force(release, Basis.PARSER))
    query = query.where(editions.c.series_id == series_id, editions.c.complete)
    if start:
        query = query.where(editions.c.observed_at >= start)
    if before:
        query = query.where(editions.c.observed_at < before)
    newest = query.order_by(editions.c.observed_at.desc(), editions.c.run_id.desc()).limit(limit)
    return [edition_from(row) for row in connection.execute(newest)]


def stances_of(
    connection: Connection, set_id: int, pooled: Sequence[Edition]
) -> dict[str, list[float]]:
    """The stance of each answer to a question with a polarity, by question id."""
    counted = (replies.c.run_id == editions.c.run_id) & (replies.c.id <= editions.c.last_reply_id)
    query = (
        select(questions.c.key, codes.c.stance)
        .select_from(editions.join(replies, counted).join(questions).join(codes))
        .where(editions.c.id.in_([edition.id for edition in pooled]))
        .where(questions.c.set_id == set_id, questions.c.polarity != 0)
        .where(codes.c.parser_version == editions.c.parser_version)
        .where(codes.c.code == Code.ANSWER.value, codes.c.stance.is_not(None))
    )
    stances = defaultdict(list)
    for key, stance in connection.execute(query):
        stances[key].append(stance)
    return dict(stances)
