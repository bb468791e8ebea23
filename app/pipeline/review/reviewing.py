"""Hand items to reviewers, and turn their reviews into verdicts."""

from datetime import timedelta
from random import SystemRandom
from secrets import token_urlsafe

from sqlalchemy import Connection

from app.domain.codes import Code
from app.pipeline.review.auditing import next_audited
from app.settings import ReviewConfig
from app.store.db.database import Lock, lock
from app.store.review import audits, queue, reviews
from app.store.review.queue import Lease, QueueReason
from app.store.review.reviewers import Reviewer
from app.store.review.reviews import BlindReply, ReviewRole

_LEASE = timedelta(minutes=15)
_SKIP = timedelta(days=1)
#: How often each source is served while all have items.
_WEIGHTS = {QueueReason.FLAG: 3, QueueReason.AUDIT: 1, QueueReason.SECOND: 1}
#: Four items in five, while an audit that a person began is open.
_CHOSEN_AUDIT_WEIGHT = 16
_random = SystemRandom()


def settle_repeats(connection: Connection) -> None:
    """Give flagged replies the verdict of an identical one that was settled before they came.

    It does nothing while something else holds the record.
    """
    if queue.waiting_repeats(connection) and queue.try_record_lock(connection):
        reviews.settle(connection, queue.waiting_repeats(connection))


def settle_new_repeats(connection: Connection, run_id: int, parser_version: str) -> None:
    """The same for a run that is about to be published. Hold `Lock.RECORD`."""
    reviews.settle(connection, queue.repeats_in(connection, run_id, parser_version))


def take(
    connection: Connection, reviewer: Reviewer, config: ReviewConfig
) -> tuple[str, BlindReply] | None:
    """The item that a reviewer holds, or else the next one, with its ticket."""
    queue.lock_leases(connection)
    lease = queue.lease_of(connection, reviewer.id)
    exhibit = reviews.exhibit_of(connection, lease.reply_id) if lease else None
    if lease and not exhibit:
        queue.release(connection, lease.item)
    if not exhibit:
        settle_repeats(connection)
        lease = _next_lease(connection, reviewer, config)
        exhibit = reviews.exhibit_of(connection, lease.reply_id) if lease else None
    if not (lease and exhibit):
        return None
    queue.grant(connection, reviewer.id, lease, _LEASE)
    return lease.ticket, exhibit


def _next_lease(connection: Connection, reviewer: Reviewer, config: ReviewConfig) -> Lease | None:
    chosen = any(not audit.automatic for audit in audits.open_audits(connection))
    weights = _WEIGHTS | ({QueueReason.AUDIT: _CHOSEN_AUDIT_WEIGHT} if chosen else {})
    # In a random order, so that an item's place does not tell why it is in the queue.
    for source in sorted(QueueReason, key=lambda source: _random.expovariate(weights[source])):
        if source is QueueReason.FLAG:
            found = queue.oldest_flagged(connection, reviewer.id)
        elif source is QueueReason.SECOND:
            found = queue.oldest_wanting_second(connection, reviewer.id)
        else:
            found = next_audited(connection, reviewer.id, config.audit_share)
        if found:
            return Lease(found.item, found.reply_id, source, token_urlsafe(16))
    return None


def _give_back(connection: Connection, reviewer: Reviewer, ticket: str) -> Lease | None:
    queue.lock_leases(connection)
    lease = queue.lease_of(connection, reviewer.id)
    if lease is None or lease.ticket != ticket:
        return None
    queue.release(connection, lease.item)
    return lease


def skip(connection: Connection, reviewer: Reviewer, ticket: str) -> None:
    """Leave an item to others. It comes back to this reviewer after a day."""
    if lease := _give_back(connection, reviewer, ticket):
        queue.add_skip(connection, reviewer.id, lease.item, _SKIP)


def submit(
    connection: Connection,
    reviewer: Reviewer,
    ticket: str,
    code: Code,
    reason: str,
    config: ReviewConfig,
) -> bool:
    """Review the item of a ticket. False, with nothing saved, if it is not theirs or is gone.

    A first review settles the item at once, so a second opinion that never comes holds up nothing.
    """
    lock(connection, Lock.RECORD)
    lease = _give_back(connection, reviewer, ticket)
    if lease is None or reviews.exhibit_of(connection, lease.reply_id) is None:
        return False
    shown = (lease.item, lease.reply_id, reviewer.id)
    if lease.source is QueueReason.SECOND:
        differs = reviews.settled_as(connection, lease.item) is not code
        calls_for = ReviewRole.ADJUDICATION if differs else None
        reviews.add_review(connection, *shown, ReviewRole.SECOND, code, reason, calls_for)
        return True
    calls_for = ReviewRole.SECOND if _random.random() < config.second_opinion_share else None
    reviews.add_review(connection, *shown, ReviewRole.FIRST, code, reason, calls_for)
    _settle_item(connection, lease.reply_id, code)
    if lease.source is QueueReason.AUDIT:
        audits.add_draws(connection, [lease.reply_id])
    return True


def may_rule(connection: Connection, reviewer: Reviewer, item: str) -> bool:
    """A dispute is for a third reviewer. Where there is none, it is for either party."""
    if not (reviews.in_dispute(connection, item) and reviews.has_outsider(connection, item)):
        return True
    return all(review.reviewer != reviewer.name for review in reviews.reviews_of(connection, item))


def rule(
    connection: Connection,
    reviewer: Reviewer,
    shown: tuple[str, int],
    code: Code,
    reason: str,
    *,
    seen: str,
) -> str | None:
    """Adjudicate a dispute or correct a code, or else say why not.

    `shown` is the item and the reply's id, and `seen` the number of reviews that their page listed.
    """
    item, reply_id = shown
    lock(connection, Lock.RECORD)
    queue.lock_leases(connection)
    if seen != str(len(reviews.reviews_of(connection, item))):
        return "A review was added since this page was loaded. Read it, then save again if needed."
    if not may_rule(connection, reviewer, item):
        return "This dispute is for a third reviewer."
    role = (
        ReviewRole.ADJUDICATION if reviews.in_dispute(connection, item) else ReviewRole.CORRECTION
    )
    queue.release(connection, item)
    reviews.add_review(connection, item, reply_id, reviewer.id, role, code, reason)
    _settle_item(connection, reply_id, code)
    return None


def _settle_item(connection: Connection, reply_id: int, code: Code) -> None:
    """Other runs' copies that count as this code already are left alone, to spare a revision."""
    copies = reviews.copies_to_settle(connection, reply_id, code)
    reviews.settle(connection, dict.fromkeys([reply_id, *copies], code))
