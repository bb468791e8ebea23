"""Find published changes, and the replies that show them."""

import json
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, Text, cast, func, or_, select, tuple_

from app.domain.changes import Change
from app.domain.codes import Code
from app.store.published.lines import comparable_with
from app.store.published.replies import PublicReply, public_reply_from, select_public_replies
from app.store.record.catalogue import get_series
from app.store.record.changes import change_from, in_category, select_changes
from app.store.record.model_states import is_model
from app.store.record.releases import select_parser_editions
from app.store.schema.record import changes, codes, editions, questions, replies, series


def find_changes(
    connection: Connection,
    *,
    model_id: str | None = None,
    category: str | None = None,
    release: int | None = None,
    rows: slice = slice(0, None),
) -> list[Change]:
    """Newest first. A category matches every change that moved it."""
    query = select_changes().order_by(changes.c.observed_at.desc(), changes.c.id.desc())
    if model_id:
        query = query.where(is_model(series.c.model_id, model_id))
    if category:
        query = query.where(in_category(category))
    if release is not None:
        query = query.where(changes.c.release <= release)
    return [change_from(row) for row in connection.execute(query.slice(rows.start, rows.stop))]


def get_change(connection: Connection, change_id: int) -> Change | None:
    row = connection.execute(select_changes().where(changes.c.id == change_id)).one_or_none()
    return None if row is None else change_from(row)


def changed_models(connection: Connection) -> list[str]:
    query = select(series.c.model_id).where(series.c.id.in_(select(changes.c.series_id)))
    return sorted(connection.scalars(query.distinct()))


def changed_categories(connection: Connection) -> list[str]:
    name = func.unnest(changes.c.categories, type_=questions.c.category.type)
    return sorted(connection.scalars(select(name).distinct()))


def runs_around(connection: Connection, change: Change) -> tuple[list[int], list[int]]:
    """The complete runs before and after a change, each side starting with the nearest."""
    finding, at = change.finding, editions.c.observed_at
    line = comparable_with(connection, get_series(connection, change.series_id))
    query = select_parser_editions().where(editions.c.series_id.in_(line), editions.c.complete)
    if finding.hosts:
        served = cast(editions.c.served, Text)
        query = query.where(or_(*(func.strpos(served, json.dumps(h)) > 0 for h in finding.hosts)))
    before = query.where(at <= finding.last_before).order_by(at.desc()).limit(finding.baseline_runs)
    after = query.where(at.between(finding.first_after, change.observed_at)).order_by(at)
    earlier, later = ([row.run_id for row in connection.execute(side)] for side in (before, after))
    return earlier, later


def typical_replies(
    connection: Connection,
    change: Change,
    set_id: int,
    run_ids: Sequence[int],
    wanted: Mapping[str, Code],
    *,
    show_improper: bool,
) -> dict[str, PublicReply]:
    """For each question id, a reply that had the wanted code, from the first run that has one.

    An earlier version of the set may have asked the same prompt under another id.
    """
    q = questions.c
    hashes = select(q.key, q.prompt_hash).where(q.set_id == set_id, q.key.in_(wanted))
    missing = {key: (digest, wanted[key].value) for key, digest in connection.execute(hashes)}
    found: dict[str, PublicReply] = {}
    query = select_public_replies(show_improper=show_improper, release=change.release)
    query = query.add_columns(q.prompt_hash.label("asked"), codes.c.code.label("coded"))
    if change.finding.hosts:
        query = query.where(func.coalesce(replies.c.host, "").in_(["", *change.finding.hosts]))
    for run_id in run_ids:
        if not missing:
            break
        asked = tuple_(q.prompt_hash, codes.c.code).in_(missing.values())
        rows = query.where(replies.c.run_id == run_id, asked).order_by(replies.c.id.desc())
        first = {(row.asked, row.coded): row for row in connection.execute(rows)}
        for key in [key for key, pair in missing.items() if pair in first]:
            found[key] = public_reply_from(first[missing.pop(key)])
    return found
