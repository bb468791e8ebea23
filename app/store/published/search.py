"""Search public text for a phrase.

Matching substrings works in scripts that have no spaces, and needs no index to slow storing. In
exchange, one search reads only a window of runs.
"""

import re
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, exists, func, select

from app.domain.questions import Question
from app.store.published.questions import select_public_questions
from app.store.published.replies import withheld_because
from app.store.record.catalogue import question_from
from app.store.record.model_states import is_model
from app.store.record.rates import size_of_edition
from app.store.record.releases import in_force, select_published_codes
from app.store.record.replaced_sets import is_replaced
from app.store.schema.record import editions, question_sets, questions, replies, reply_texts, series

#: A window closes with the run that takes it to this many replies.
WINDOW_REPLIES = 25_000
_WINDOW_RUNS = 1000
#: Marks that stand for one another: apostrophes and single quotes, and double quotes.
ALIKE = ("'’‘ʼ", '"“”„')


@dataclass(frozen=True, slots=True)
class Window:
    run_ids: list[int]
    #: Whether runs stored earlier remain.
    more: bool


def _holds(column: ColumnElement[str], phrase: str) -> ColumnElement[bool]:
    """In any letter case, and with curly marks for straight ones."""
    for marks in ALIKE:
        if any(mark in phrase for mark in marks):
            for mark in marks[1:]:
                column = func.replace(column, mark, marks[0])
                phrase = phrase.replace(mark, marks[0])
    return column.ilike("%{}%".format(re.sub(r"([\\%_])", r"\\\1", phrase)))


def matching_questions(
    connection: Connection, phrase: str, model_id: str | None, limit: int
) -> list[tuple[int, Question]]:
    """(set id, question), from the sets stored last, or those of them that a model was asked."""
    query = select_public_questions().where(_holds(questions.c.prompt, phrase))
    query = query.where(~is_replaced(questions.c.set_id))
    if model_id:
        published = exists().where(editions.c.series_id == series.c.id)
        asked = select(series.c.set_id).where(is_model(series.c.model_id, model_id), published)
        query = query.where(questions.c.set_id.in_(asked))
    rows = connection.execute(
        query.order_by(questions.c.set_id.desc(), questions.c.key).limit(limit)
    )
    return [(row.set_id, question_from(row)) for row in rows]


def window_of(connection: Connection, model_id: str | None, before: int | None) -> Window:
    """The published runs of public sets that were stored last, or last before the run `before`."""
    query = select(editions.c.run_id, size_of_edition())
    query = query.select_from(editions.join(series).join(question_sets))
    query = query.where(~question_sets.c.private, ~is_replaced(series.c.set_id), in_force())
    if model_id:
        query = query.where(is_model(series.c.model_id, model_id))
    if before:
        query = query.where(editions.c.run_id < before)
    found = connection.execute(query.order_by(editions.c.run_id.desc()).limit(_WINDOW_RUNS)).all()
    run_ids: list[int] = []
    total = 0
    for run_id, size in found:
        if total >= WINDOW_REPLIES:
            return Window(run_ids, more=True)
        run_ids.append(run_id)
        total += size
    return Window(run_ids, more=len(found) == _WINDOW_RUNS)


def matching_replies(
    connection: Connection, phrase: str, window: Window, rows: slice, *, show_improper: bool
) -> list[int]:
    """Ids of replies whose text is public, so that a search cannot test for hidden words."""
    r = replies.c
    query = (
        select_published_codes()
        .join(reply_texts, reply_texts.c.reply_id == r.id)
        .join(question_sets, question_sets.c.id == questions.c.set_id)
        .where(editions.c.run_id.in_(window.run_ids))
        .where(r.run_id.in_(window.run_ids), _holds(reply_texts.c.text, phrase))
        .where(withheld_because(show_improper=show_improper).is_(None))
        .order_by(r.run_id.desc(), r.question_id.desc(), r.sample.desc())
    )
    return list(connection.scalars(query.slice(rows.start, rows.stop)))
