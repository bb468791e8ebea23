"""Read back what was published."""

from app.store.published.replies import public_reply_from, select_public_replies
from app.store.record import changes, rates
from app.store.schema import record as tables


def whole_run(engine, run):
    """Every row published for the run as a whole, oldest first."""
    with engine.connect() as connection:
        return [row for row in rates.rates_of_run(connection, run.id) if row.figures.slice == "all"]


def published_changes(engine):
    with engine.connect() as connection:
        rows = connection.execute(changes.select_changes().order_by(tables.changes.c.id))
        return [changes.change_from(row) for row in rows]


def public_replies(engine, *, show_improper=False, **choices):
    query = select_public_replies(show_improper=show_improper, **choices)
    with engine.connect() as connection:
        rows = connection.execute(query.order_by(tables.replies.c.id))
        return [public_reply_from(row) for row in rows]
