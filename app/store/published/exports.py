"""Read a release in small batches.

The record only grows, so batches read in separate transactions still make one consistent whole,
and a slow download holds no connection between them.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, func, select, tuple_

from app.domain.changes import Change
from app.domain.codes import Code
from app.domain.rates import Edition, Facet, Rates, class_hash
from app.domain.runs import Origin, Series
from app.formats.release.evidence import ReplyEvidence
from app.store.published.replies import select_public_replies
from app.store.record import catalogue
from app.store.record.changes import change_from, select_changes
from app.store.record.model_states import is_model
from app.store.record.rates import is_current, rates_from, select_rates, size_of_edition
from app.store.record.releases import edition_from, in_force, select_editions
from app.store.record.withdrawals import is_withdrawn
from app.store.schema.record import (
    changes,
    codes,
    editions,
    question_sets,
    questions,
    rates,
    releases,
    replies,
    runs,
    series,
    verdicts,
    withdrawals,
)


@dataclass(frozen=True, slots=True)
class ReleasedRun:
    """A run as a release last published it."""

    id: int
    observed_at: datetime
    origin: Origin
    series: Series
    last_reply_id: int
    #: How many replies it has.
    size: int


def released_runs(
    connection: Connection,
    release: int,
    after: ReleasedRun | None,
    limit: int,
    *,
    model_id: str | None = None,
    changed: bool = False,
    since: int = 0,
) -> list[ReleasedRun]:
    """The next runs in the order of every file: by date, then by id.

    With `since`, only those that were published or revised after that release.
    """
    e = editions.c
    query = (
        select(e.run_id, e.observed_at, runs.c.origin, e.series_id, e.last_reply_id)
        .add_columns(size_of_edition())
        .join(runs, runs.c.id == e.run_id)
        .where(in_force(release))
    )
    if after:
        query = query.where(tuple_(e.observed_at, e.run_id) > (after.observed_at, after.id))
    if model_id is not None:
        query = query.where(
            e.series_id.in_(
                select(series.c.id).where(is_model(series.c.model_id, model_id, release))
            )
        )
    if since:
        query = query.where(e.release > since)
    if changed:
        query = query.where(e.run_id.in_(select(changes.c.run_id)))
    rows = connection.execute(query.order_by(e.observed_at, e.run_id).limit(limit)).all()
    known = catalogue.series_by_id(connection, [row.series_id for row in rows])
    return [
        ReleasedRun(run_id, at, Origin(origin), known[series_id], last, size)
        for run_id, at, origin, series_id, last, size in rows
    ]


def current_rates(
    connection: Connection,
    run_ids: Sequence[int],
    release: int,
    *,
    by_category: bool,
    parser_only: bool,
) -> defaultdict[int, list[tuple[Rates, str]]]:
    """Each run's rows that stood at a release, with their interval methods, in no order."""
    category = rates.c.facet == Facet.CATEGORY.value
    query = select_rates().add_columns(editions.c.interval_method)
    query = query.where(rates.c.run_id.in_(run_ids), category if by_category else ~category)
    found = defaultdict(list)
    for row in connection.execute(query.where(is_current(release, parser_only=parser_only))):
        found[row.run_id].append((rates_from(row), row.interval_method))
    return found


def changes_by_run(
    connection: Connection, run_ids: Sequence[int], release: int
) -> dict[int, Change]:
    query = select_changes().where(changes.c.run_id.in_(run_ids), changes.c.release <= release)
    return {row.run_id: change_from(row) for row in connection.execute(query)}


def editions_by_run(
    connection: Connection, run_ids: Sequence[int], release: int
) -> defaultdict[int, list[Edition]]:
    """Oldest first."""
    query = select_editions().where(editions.c.run_id.in_(run_ids), editions.c.release <= release)
    found = defaultdict(list)
    for row in connection.execute(query.order_by(editions.c.id)):
        found[row.run_id].append(edition_from(row))
    return found


def rates_by_edition(
    connection: Connection, edition_ids: Sequence[int]
) -> defaultdict[int, list[Rates]]:
    """In the order of their ids."""
    query = select_rates().where(rates.c.edition_id.in_(edition_ids)).order_by(rates.c.id)
    found = defaultdict(list)
    for row in connection.execute(query):
        found[row.edition_id].append(rates_from(row))
    return found


@dataclass(slots=True)
class CodeHistory:
    """A reply's evidence, with every code and verdict that it has had."""

    asked: ReplyEvidence
    question_id: str
    #: By parser version.
    codes: dict[str, str]
    #: (id, code), oldest first.
    verdicts: list[tuple[int, str]]

    def code_in(self, edition: Edition) -> Code | None:
        """None if that edition did not count it."""
        settled = [code for number, code in self.verdicts if number <= edition.last_verdict_id]
        code = settled[-1] if settled else self.codes.get(edition.parser_version)
        return Code(code) if code and self.asked.reply_id <= edition.last_reply_id else None


def coded_replies(
    connection: Connection, batch: Sequence[ReleasedRun]
) -> dict[int, list[CodeHistory]]:
    """Each run's published replies, in the order of their ids."""
    r, q = replies.c, questions.c
    last = {run.id: run.last_reply_id for run in batch}
    theirs = r.run_id.in_(last)
    query = select(r.run_id, q.key, r.id, q.class_id, q.category, q.expected, q.task, q.language)
    query = query.add_columns(q.prompt_hash, r.text_hash).select_from(replies.join(questions))
    found: dict[int, list[CodeHistory]] = {run_id: [] for run_id in last}
    numbers: dict[int, dict[str, int]] = {run_id: {} for run_id in last}
    by_id = {}
    for run_id, key, reply_id, class_id, *rest in connection.execute(
        query.where(theirs).order_by(r.id)
    ):
        number = numbers[run_id].setdefault(key, len(numbers[run_id]))
        asked = ReplyEvidence._make((reply_id, class_hash(class_id), *rest, number))
        by_id[reply_id] = CodeHistory(asked, key, {}, [])
        if reply_id <= last[run_id]:
            found[run_id].append(by_id[reply_id])
    coded = select(r.id, codes.c.parser_version, codes.c.code).join(codes).where(theirs)
    for reply_id, version, code in connection.execute(coded):
        by_id[reply_id].codes[version] = code
    settled = select(r.id, verdicts.c.id, verdicts.c.code).join(verdicts).where(theirs)
    for reply_id, verdict_id, code in connection.execute(settled.order_by(verdicts.c.id)):
        by_id[reply_id].verdicts.append((verdict_id, code))
    return found


def reply_ids(connection: Connection, batch: Sequence[ReleasedRun]) -> list[int]:
    """The runs' published replies, run by run and then by id."""
    found: dict[int, list[int]] = {run.id: [] for run in batch}
    query = select(replies.c.run_id, replies.c.id).where(replies.c.run_id.in_(found))
    for run_id, reply_id in connection.execute(query.order_by(replies.c.id)):
        found[run_id].append(reply_id)
    return [number for run in batch for number in found[run.id] if number <= run.last_reply_id]


def reply_rows(
    connection: Connection,
    ids: Sequence[int],
    release: int,
    *,
    show_improper: bool,
    show_private: bool = False,
) -> list[Row[Any]]:
    """Rows for `public_reply_from`, in the order given."""
    query = select_public_replies(
        show_improper=show_improper, show_private=show_private, release=release
    )
    found = {row.id: row for row in connection.execute(query.where(replies.c.id.in_(ids))).all()}
    return [found[reply_id] for reply_id in ids if reply_id in found]


def manifests_after(connection: Connection, after: int, release: int, limit: int) -> list[str]:
    number = releases.c.number
    query = select(releases.c.manifest).where(number > after, number <= min(release, after + limit))
    return list(connection.scalars(query.order_by(number)))


def withholding(connection: Connection) -> tuple[int, int]:
    """Counts of withdrawals and of private sets. While they stand, so does every reply file."""
    withdrawn = select(func.count()).select_from(withdrawals).scalar_subquery()
    private = select(func.count()).where(question_sets.c.private).scalar_subquery()
    row = connection.execute(select(withdrawn, private)).one()
    return row[0], row[1]


def erased_replies(connection: Connection, run_id: int) -> set[int]:
    """Those of a run whose text a notice says was erased."""
    query = select(replies.c.id).where(is_withdrawn(withdrawals.c.erased))
    return set(connection.scalars(query.where(replies.c.run_id == run_id)))


def parser_rules(connection: Connection, run_id: int, version: str) -> dict[int, str]:
    """The rule behind each code that one parser version gave a run, by reply id."""
    query = select(codes.c.reply_id, codes.c.rule).join(replies).where(replies.c.run_id == run_id)
    rows = connection.execute(query.where(codes.c.parser_version == version))
    return {row.reply_id: row.rule for row in rows}
