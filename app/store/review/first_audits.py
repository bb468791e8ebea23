"""The sample of the first audit method, as a format 1 release had it."""

from dataclasses import dataclass

from sqlalchemy import Connection, case, exists, func, select, true

from app.domain.codes import Code
from app.domain.questions import Expected
from app.domain.rates import Basis, Edition, Release
from app.store.record.codes import verdict_up_to
from app.store.record.releases import edition_from, select_editions, select_published_codes
from app.store.record.withdrawals import was_erased
from app.store.review.reviews import is_observed
from app.store.schema.record import codes, editions, questions, releases, replies, runs
from app.store.schema.review import audits, draw_of_reply


@dataclass(frozen=True, slots=True)
class AuditedReply:
    """A confidently coded reply that the lottery has reached."""

    reply_id: int
    run_id: int
    #: Lower draws have their turn first.
    draw: bytes
    expected: Expected
    parser_version: str
    code: Code
    #: None until it has been audited, and a release has carried the verdict.
    verdict: Code | None


def drawn_replies(connection: Connection, series_id: str, release: Release) -> list[AuditedReply]:
    """Every reply of a series up to the highest draw yet audited.

    One that was erased before anyone could audit it is left out.
    """
    highest = func.max(func.encode(func.sha256(func.int8send(audits.c.reply_id)), "hex"))
    reached = connection.scalar(select(highest))
    if reached is None:
        return []
    within = select(replies.c.id, draw_of_reply.label("draw"))
    within = within.where(draw_of_reply <= bytes.fromhex(reached)[:8])
    theirs = select(runs.c.id).where(runs.c.series_id == series_id)
    drawn = within.where(replies.c.run_id.in_(theirs)).subquery()
    released = audits.c.verdict_id <= editions.c.last_verdict_id
    done = exists().where(audits.c.reply_id == replies.c.id, released).correlate(replies, editions)
    erased = was_erased(release.published_at)
    confident = (codes.c.code != Code.FLAGGED.value) & editions.c.complete
    known = (
        select_published_codes(release.number)
        .add_columns(replies.c.run_id, questions.c.expected)
        .add_columns(editions.c.parser_version, codes.c.code)
        .add_columns(case((done, verdict_up_to(editions.c.last_verdict_id))).label("verdict"))
        .where(replies.c.id == drawn.c.id, is_observed(), confident, done | ~erased)
        .offset(0)
        .lateral()
    )
    found = []
    for row in connection.execute(select(drawn.c.draw, known).join_from(drawn, known, true())):
        verdict = row.verdict and Code(row.verdict)
        known_as = (Expected(row.expected), row.parser_version, Code(row.code), verdict)
        found.append(AuditedReply(row.id, row.run_id, row.draw, *known_as))
    return found


def complete_editions(connection: Connection, series_id: str, release: Release) -> list[Edition]:
    """The parser edition that each of a series' complete runs had at a release."""
    e = editions.c
    query = select_editions().where(
        e.series_id == series_id, e.basis == Basis.PARSER.value, e.release <= release.number
    )
    latest = {row.run_id: row for row in connection.execute(query.order_by(e.id))}
    return [edition_from(row) for row in latest.values() if row.complete]


def last_first_release(connection: Connection, series_id: str) -> int | None:
    """The last release of format 1, if any of the series' replies was audited in its time."""
    theirs = select(audits).where(audits.c.reply_id == replies.c.id, replies.c.run_id == runs.c.id)
    audited = theirs.where(runs.c.series_id == series_id).exists()
    last = select(func.max(releases.c.number)).where(releases.c.format == 1, audited)
    number: int | None = connection.scalar(last)
    return number
