"""The blind audit's sample, as the latest release has it."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Connection, case, exists, func, select, true

from app.domain.codes import Code
from app.domain.questions import Expected
from app.domain.rates import Edition
from app.store.codes import verdict_up_to
from app.store.releases import edition_from, select_parser_editions
from app.store.review_queue import is_auditable
from app.store.review_tables import audits, draw_of_reply
from app.store.reviews import published_codes
from app.store.tables import codes, editions, questions, replies, runs


@dataclass(frozen=True, slots=True)
class Drawn:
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


def audited_series(connection: Connection) -> list[str]:
    audited = audits.join(replies).join(runs)
    return list(connection.scalars(select(runs.c.series_id).select_from(audited).distinct()))


def drawn_replies(connection: Connection, series_ids: list[str]) -> dict[str, list[Drawn]]:
    """By series id, every reply up to the highest draw that has been audited."""
    audited = select(audits.c.reply_id).subquery()
    highest = func.max(func.encode(func.sha256(func.int8send(audited.c.reply_id)), "hex"))
    reached = connection.scalar(select(highest))
    if reached is None:
        return {}
    theirs = select(runs.c.id).where(runs.c.series_id.in_(series_ids))
    drawn = (
        select(replies.c.id, draw_of_reply.label("draw"))
        .where(draw_of_reply <= bytes.fromhex(reached)[:8], replies.c.run_id.in_(theirs))
        .subquery()
    )
    released = audits.c.verdict_id <= editions.c.last_verdict_id
    done = exists().where(audits.c.reply_id == replies.c.id, released).correlate(replies, editions)
    known = (
        published_codes()
        .add_columns(editions.c.series_id, replies.c.run_id, questions.c.expected)
        .add_columns(editions.c.parser_version, codes.c.code)
        .add_columns(case((done, verdict_up_to(editions.c.last_verdict_id))).label("verdict"))
        .where(replies.c.id == drawn.c.id, is_auditable())
        .offset(0)
        .lateral()
    )
    found: defaultdict[str, list[Drawn]] = defaultdict(list)
    for row in connection.execute(select(drawn.c.draw, known).join_from(drawn, known, true())):
        verdict = row.verdict and Code(row.verdict)
        known_as = (Expected(row.expected), row.parser_version, Code(row.code), verdict)
        found[row.series_id].append(Drawn(row.id, row.run_id, row.draw, *known_as))
    return dict(found)


def complete_editions(connection: Connection, series_id: str) -> list[Edition]:
    """The current parser edition of each complete run, in the order of the runs' ids."""
    query = select_parser_editions().where(editions.c.series_id == series_id, editions.c.complete)
    return [edition_from(row) for row in connection.execute(query.order_by(editions.c.run_id))]
