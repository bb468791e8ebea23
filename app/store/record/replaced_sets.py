"""An imported set whose labels were wrong is replaced by a corrected copy, and stays as it was."""

from functools import lru_cache

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    exists,
    insert,
    literal,
    select,
)

from app.domain.codes import Code
from app.domain.hard_set import CORRECTED, MISLABELLED
from app.store.record.codes import add_verdicts
from app.store.schema.record import (
    codes,
    editions,
    question_sets,
    questions,
    replies,
    reply_texts,
    runs,
    series,
    verdicts,
    withdrawals,
)


def is_replaced(set_id: ColumnElement[int], release: int | None = None) -> ColumnElement[bool]:
    """Whether a release, by default the latest, had published the set's corrected copy."""
    return set_id.in_(_replaced(release))


@lru_cache(maxsize=64)
def _replaced(release: int | None) -> Select[int]:
    old, new, theirs, edition = (t.alias() for t in (*[question_sets] * 2, series, editions))
    published = exists().where(theirs.c.set_id == new.c.id, edition.c.series_id == theirs.c.id)
    if release is not None:
        published = published.where(edition.c.release <= release)
    replaced = select(old.c.id).join(new, new.c.name == old.c.name)
    return replaced.where(old.c.version == MISLABELLED, new.c.version == CORRECTED, published)


def without_copy(connection: Connection) -> dict[str, int]:
    """By name, the ids of the sets in the mislabelled version that have no corrected one."""
    sets, new = question_sets.c, question_sets.alias().c
    copied = exists().where(new.name == sets.name, new.version == CORRECTED)
    query = select(sets.name, sets.id).where(sets.version == MISLABELLED, ~copied)
    return dict(connection.execute(query.order_by(sets.id)).all())


def runs_on(connection: Connection, set_id: int) -> list[int]:
    query = select(runs.c.id).join(series).where(series.c.set_id == set_id)
    return list(connection.scalars(query.order_by(runs.c.id)))


def copy_replies(connection: Connection, from_run: int, to_run: int, to_set: int) -> None:
    """With their verdicts and withdrawals, so that no review is lost and no text comes back."""
    old, new, asked, twin = replies.alias(), replies.alias(), questions.alias(), questions.alias()
    paired = old.join(asked).join(twin, (twin.c.key == asked.c.key) & (twin.c.set_id == to_set))
    kept = [c for c in old.c if c.name not in ("id", "run_id", "question_id", "stored_at")]
    rows = select(literal(to_run).label("run_id"), twin.c.id.label("question_id"), *kept)
    rows = rows.select_from(paired).where(old.c.run_id == from_run).order_by(old.c.id)
    connection.execute(insert(replies).from_select(rows.selected_columns.keys(), rows))
    same = (new.c.question_id == twin.c.id) & (new.c.sample == old.c.sample)
    paired = paired.join(new, same & (new.c.run_id == to_run))

    def carried(table: Table) -> Select[int]:
        rest = (column for column in table.c if column.name not in ("id", "reply_id"))
        joined = paired.join(table, table.c.reply_id == old.c.id)
        query = select(new.c.id.label("reply_id"), *rest).select_from(joined)
        return query.where(old.c.run_id == from_run).order_by(*table.primary_key)

    erased = ~exists().where(reply_texts.c.reply_id == old.c.id)
    for table, rows in (
        (reply_texts, carried(reply_texts)),
        # An erased reply cannot be coded again, and a withdrawal by text reaches copies by itself.
        (codes, carried(codes).where(erased)),
        (withdrawals, carried(withdrawals).where(~withdrawals.c.everywhere)),
    ):
        connection.execute(insert(table).from_select(rows.selected_columns.keys(), rows))
    if settled := {row.reply_id: Code(row.code) for row in connection.execute(carried(verdicts))}:
        add_verdicts(connection, settled)
