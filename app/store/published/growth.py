"""How far the record has grown, in the parts that a static copy's pages rest on."""

from sqlalchemy import Connection, and_, exists, func, or_, select, tuple_

from app.domain.changes import ChangeState
from app.domain.questions import ALL, RANKED
from app.domain.rates import Facet
from app.store.record.rates import size_of_edition
from app.store.record.releases import in_force
from app.store.schema.lines import model_states
from app.store.schema.record import (
    annotations,
    answer_keys,
    change_notes,
    changes,
    editions,
    model_labels,
    rates,
    verdicts,
)
from app.store.schema.review import corrected_rates, reviews, run_audits


def of_series(connection: Connection) -> dict[str, tuple[int, ...]]:
    """For each published series, how many editions, corrected rates, changes and notes it has."""
    counts = [
        dict(connection.execute(select(key, func.count()).select_from(rows).group_by(key)).all())
        for key, rows in (
            (editions.c.series_id, editions),
            (corrected_rates.c.series_id, corrected_rates),
            (changes.c.series_id, changes),
            (changes.c.series_id, changes.join(change_notes)),
        )
    ]
    return {key: tuple(each.get(key, 0) for each in counts) for key in counts[0]}


def annotations_by_model(connection: Connection) -> dict[str, tuple[int, int]]:
    """How many, and the last id."""
    model = annotations.c.model_id
    query = select(model, func.count(), func.max(annotations.c.id)).group_by(model)
    return {key: (count, last) for key, count, last in connection.execute(query)}


def labels_by_model(connection: Connection) -> dict[str, int]:
    """The last edit of each model's labels."""
    model = model_labels.c.model_id
    return dict(
        connection.execute(select(model, func.max(model_labels.c.id)).group_by(model)).all()
    )


def count_retractions(connection: Connection) -> int:
    """With the notes on those changes, since a later note can lift a retraction."""
    c = change_notes.c
    retracted = select(c.change_id).where(c.state == ChangeState.RETRACTED.value)
    return connection.scalar(select(func.count()).where(c.change_id.in_(retracted))) or 0


def of_people(connection: Connection) -> tuple[int, ...]:
    """Counts of what reviewers and the operator add, which can show on any model's pages."""
    tables = (reviews, verdicts, run_audits, model_states, answer_keys)
    counts = (select(func.count()).select_from(table).scalar_subquery() for table in tables)
    return tuple(connection.execute(select(*counts)).one())


def series_of_changes(connection: Connection) -> dict[int, str]:
    return dict(connection.execute(select(changes.c.id, changes.c.series_id)).all())


def headline_rates(connection: Connection) -> list[tuple[int, str, int]]:
    """Every row ever published for a whole set or its ranked questions.

    Each is its id, its series and the id of its run's last edition.
    """
    r = rates.c
    last = select(func.max(editions.c.id)).where(editions.c.run_id == r.run_id).scalar_subquery()
    headline = or_(
        and_(r.facet == Facet.CATEGORY.value, r.slice == ALL),
        and_(r.facet == Facet.EXPECTED.value, r.slice.in_([str(kind) for kind in RANKED])),
    )
    query = select(r.id, r.series_id, last).where(headline).order_by(r.id)
    return [(number, key, edition) for number, key, edition in connection.execute(query)]


def all_corrected(connection: Connection) -> list[tuple[int, str, int]]:
    """Every corrected row: its id, its series and the id of its run's last."""
    c = corrected_rates.c
    query = select(c.id, c.series_id, func.max(c.id).over(partition_by=c.run_id)).order_by(c.id)
    return [(number, key, last) for number, key, last in connection.execute(query)]


def count_replies(connection: Connection, release: int) -> int:
    sizes = select(size_of_edition().label("size")).select_from(editions).where(in_force(release))
    return int(connection.scalar(select(func.sum(sizes.subquery().c.size))) or 0)


def only_appended(connection: Connection, since: int) -> bool:
    """Whether later releases revised no run, and added only runs that sort after all of its."""
    old, new = editions.alias().c, editions.alias().c
    last = (
        select(old.observed_at, old.run_id)
        .where(old.release <= since)
        .order_by(old.observed_at.desc(), old.run_id.desc())
        .limit(1)
        .scalar_subquery()
    )
    revises = new.run_id.in_(select(old.run_id).where(old.release <= since))
    earlier = tuple_(new.observed_at, new.run_id) <= last
    return not connection.scalar(select(exists().where(new.release > since, revises | earlier)))
