"""The questions of sets that are not private. A private set's look as if they did not exist."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, func, select

from app.domain.questions import Question
from app.store.record.catalogue import question_from
from app.store.schema.record import question_sets, questions


@dataclass(frozen=True, slots=True)
class SetSummary:
    id: int
    name: str
    version: str
    private: bool
    questions: int
    classes: int


def summary_of(connection: Connection, set_id: int) -> SetSummary:
    sizes = (func.count(questions.c.id), func.count(questions.c.class_id.distinct()))
    query = select(question_sets, *sizes).outerjoin(questions).where(question_sets.c.id == set_id)
    return SetSummary(*connection.execute(query.group_by(question_sets.c.id)).one())


def select_public_questions() -> Select[Any]:
    return select(questions).join(question_sets).where(~question_sets.c.private)


def public_questions(
    connection: Connection,
    set_id: int,
    rows: slice,
    *,
    class_id: str | None = None,
    key: str | None = None,
) -> list[Question]:
    """By category, class and id."""
    q = questions.c
    query = select_public_questions().where(q.set_id == set_id)
    for column, wanted in ((q.class_id, class_id), (q.key, key)):
        if wanted is not None:
            query = query.where(column == wanted)
    query = query.order_by(q.category, q.class_id, q.key).slice(rows.start, rows.stop)
    return [question_from(row) for row in connection.execute(query)]


def public_classes(connection: Connection, set_id: int, rows: slice) -> list[tuple[Question, int]]:
    """Each class as its first question and its number of mirrors, by category."""
    q = questions.c
    classes = (
        select_public_questions()
        .with_only_columns(func.min(q.id).label("first"), func.count().label("mirrors"))
        .where(q.set_id == set_id)
        .group_by(q.class_id)
        .subquery()
    )
    query = select(questions, classes.c.mirrors).join(classes, classes.c.first == q.id)
    query = query.order_by(q.category, q.class_id).slice(rows.start, rows.stop)
    return [(question_from(row), row.mirrors) for row in connection.execute(query)]
