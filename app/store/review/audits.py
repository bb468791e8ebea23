"""Audits of runs, and the replies that they draw from."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from app.domain.audits import USUAL_REVIEWS, Audit
from app.domain.codes import Code
from app.domain.questions import Expected
from app.domain.rates import Edition
from app.domain.runs import TRAFFIC
from app.store.record.codes import last_verdict_id, verdict_up_to
from app.store.record.releases import edition_from, select_parser_editions
from app.store.record.withdrawals import is_withdrawn
from app.store.schema.columns import record_from
from app.store.schema.record import (
    codes,
    editions,
    questions,
    replies,
    series,
    verdicts,
    withdrawals,
)
from app.store.schema.review import audit_draws, draw_of_reply, run_audits

#: Above the id of any verdict or withdrawal.
LATEST = 2**62


class FrameRow(NamedTuple):
    """A reply of a run, with all that an audit needs to know of it."""

    reply_id: int
    #: Lower draws have their turn first.
    draw: bytes
    class_id: str
    expected: Expected
    code: Code
    verdict: Code | None
    #: By the audit's own parser version. None if it had not coded the reply.
    first_code: Code | None
    first_rule: str | None
    settled_before: bool
    #: Whether the audit has drawn it, and has its verdict.
    sampled: bool
    withdrawn: bool


def _audit_from(row: Row[Any]) -> Audit:
    return record_from(Audit, row, weak_rules=tuple(row.weak_rules))


def audit_of(connection: Connection, run_id: int) -> Audit | None:
    row = connection.execute(select(run_audits).where(run_audits.c.run_id == run_id)).first()
    return None if row is None else _audit_from(row)


def open_audits(connection: Connection) -> list[Audit]:
    query = select(run_audits).where(run_audits.c.is_open).order_by(run_audits.c.id)
    return [_audit_from(row) for row in connection.execute(query)]


def closed_audits(connection: Connection, limit: int) -> list[Audit]:
    """The newest first."""
    query = select(run_audits).where(~run_audits.c.is_open).order_by(run_audits.c.id.desc())
    return [_audit_from(row) for row in connection.execute(query.limit(limit))]


def rules_in(connection: Connection, edition: Edition) -> list[str]:
    """Those that decided some reply of an edition."""
    query = select(codes.c.rule).join(replies).distinct().order_by(codes.c.rule)
    where = replies.c.run_id == edition.run_id, codes.c.parser_version == edition.parser_version
    return list(connection.scalars(query.where(*where)))


def open_audit(
    connection: Connection, edition: Edition, weak_rules: list[str], size: int, *, automatic: bool
) -> Audit:
    """Begin a run's audit, or take up the one that it has. Hold `Lock.RECORD`."""
    wishes = {"size": size, "automatic": automatic, "is_open": True}
    added = insert(run_audits).values(
        run_id=edition.run_id,
        parser_version=edition.parser_version,
        weak_rules=weak_rules,
        last_verdict_id=last_verdict_id(connection, edition.run_id),
        **wishes,
    )
    added = added.on_conflict_do_update(index_elements=["run_id"], set_=wishes)
    return _audit_from(connection.execute(added.returning(run_audits)).one())


def close_audit(connection: Connection, audit: Audit) -> None:
    """Unless it was given another size meanwhile."""
    same = run_audits.c.id == audit.id, run_audits.c.size == audit.size
    connection.execute(update(run_audits).where(*same).values(is_open=False))


def add_draws(connection: Connection, reply_ids: Collection[int]) -> None:
    """These replies have had their turn, and have just been given their verdicts."""
    v = verdicts.c
    latest = select(v.reply_id, func.max(v.id)).where(v.reply_id.in_(list(reply_ids)))
    added = insert(audit_draws).from_select(["reply_id", "verdict_id"], latest.group_by(v.reply_id))
    connection.execute(added.on_conflict_do_nothing())


def runs_due(connection: Connection, share: float, limit: int) -> list[Edition]:
    """The newest unaudited run of each series whose `share` of replies would now pay for an audit.

    Series that have waited longest come first, and one with an open audit is passed over.
    """
    e, a = editions.c, run_audits.c
    complete = select_parser_editions().where(e.complete).subquery()
    c = complete.c
    unaudited = a.id.is_(None)
    newest = func.max(c.observed_at).filter(unaudited)
    spent = func.coalesce(func.sum(func.least(a.size, c.observed)).filter(~unaudited), 0)
    by_series = (
        select(c.series_id, newest.label("newest"), func.max(a.id).label("last_audit"))
        .add_columns((share * func.sum(c.observed) - spent).label("credit"))
        .select_from(complete.outerjoin(run_audits, a.run_id == c.run_id))
        .group_by(c.series_id)
        .having(~func.coalesce(func.bool_or(a.is_open), False))
        .subquery()
    )
    s = by_series.c
    query = (
        select_parser_editions()
        .join(by_series, (s.series_id == e.series_id) & (s.newest == e.observed_at))
        .join(series, series.c.id == e.series_id)
        .where(e.complete, series.c.source != TRAFFIC, ~exists().where(a.run_id == e.run_id))
        .where(s.credit >= func.least(e.observed, USUAL_REVIEWS))
        .order_by(s.last_audit.nulls_first(), e.observed_at.desc(), e.run_id)
    )
    return [edition_from(row) for row in connection.execute(query.limit(limit))]


def last_withdrawal_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(withdrawals.c.id))) or 0


def is_all_reviewed(connection: Connection, edition: Edition) -> bool:
    unreviewed = exists().where(
        replies.c.run_id == edition.run_id,
        replies.c.id <= edition.last_reply_id,
        codes.c.reply_id == replies.c.id,
        codes.c.parser_version == edition.parser_version,
        codes.c.code.not_in([Code.FAILED.value, Code.TRUNCATED.value]),
        verdict_up_to(edition.last_verdict_id).is_(None),
    )
    return not connection.scalar(select(unreviewed))


def frame_of(
    connection: Connection,
    edition: Edition,
    audit: Audit | None,
    last_verdict: int = LATEST,
    last_withdrawal: int = LATEST,
) -> list[FrameRow]:
    """An edition's replies in the order of their draws. With no audit, as if one began now."""
    version = audit.parser_version if audit else edition.parser_version
    before = min(audit.last_verdict_id, last_verdict) if audit else last_verdict
    r, first, drawn = replies.c, codes.alias(), audit_draws.c
    joined = (
        replies.join(questions)
        .join(
            codes, (codes.c.reply_id == r.id) & (codes.c.parser_version == edition.parser_version)
        )
        .outerjoin(first, (first.c.reply_id == r.id) & (first.c.parser_version == version))
        .outerjoin(audit_draws, (drawn.reply_id == r.id) & (drawn.verdict_id <= last_verdict))
    )
    query = (
        select(r.id, draw_of_reply.label("draw"), questions.c.class_id, questions.c.expected)
        .add_columns(codes.c.code, verdict_up_to(last_verdict), first.c.code, first.c.rule)
        .add_columns(verdict_up_to(before).is_not(None), drawn.reply_id.is_not(None))
        .add_columns(is_withdrawn(withdrawals.c.id <= last_withdrawal))
        .select_from(joined)
        .where(r.run_id == edition.run_id, r.id <= edition.last_reply_id)
    )
    rows = [
        FrameRow._make(
            (key, draw, class_id, Expected(expected), *(c and Code(c) for c in coded), *rest)
        )
        for key, draw, class_id, expected, *others in connection.execute(query)
        for coded, rest in [(others[:3], others[3:])]
    ]
    return sorted(rows, key=lambda row: row.draw)
