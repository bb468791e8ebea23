"""Begin audits, draw their replies for the queue, and tell how far they have come."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from math import ceil
from random import SystemRandom

from sqlalchemy import Connection

from app.coding import is_weak_answer
from app.domain.audits import USUAL_REVIEWS, Audit
from app.domain.codes import Code
from app.domain.counts import Estimate
from app.domain.errors import InputError
from app.domain.rates import Edition
from app.domain.runs import Series
from app.formats.words.wording import plural
from app.pipeline.review.correcting import absent_from
from app.pipeline.review.sampling import Frame, Part, frame_of
from app.stats.audit.allocation import ENOUGH, Sampled, next_group, reviews_needed
from app.stats.audit.correction import corrected_rate, run_share
from app.store.db.database import Lock, lock
from app.store.published.lines import editions_before
from app.store.record import catalogue, releases
from app.store.review import audits, queue, reviews
from app.store.review.audits import FrameRow
from app.store.review.queue import Candidate

#: A size that no run reaches.
EVERY_REPLY = 10**9
#: So that a reviewer cannot tell whose replies these are, yet each audit is soon finished.
_AUTOMATIC_AT_ONCE = 3
_CLOSED_LISTED = 10
_random = SystemRandom()


@dataclass(frozen=True, slots=True)
class AuditProgress:
    """With every review so far, published or not. It holds no rate, which could sway a reviewer."""

    audit: Audit
    series: Series
    observed_at: datetime
    replies: int
    #: How many replies the sample is to have, and has.
    wanted: int
    sampled: int
    #: Reviewed, but behind a reply that is skipped or still in a reviewer's hands.
    held_back: int
    #: Before there is a corrected rate.
    needed: int
    #: Of the declined rate's interval on the ranked questions: now, and with every reply reviewed.
    #: None while reviews are needed, or if too many replies are missing.
    widths: tuple[float, float] | None

    @property
    def state(self) -> str:
        if self.sampled >= self.wanted:
            return "done"
        return "open" if self.audit.is_open else "stopped"

    @property
    def outlook(self) -> str:
        """What more reviews would bring, in words."""
        if self.needed:
            return f"no rate before {plural(self.needed, 'more review')}"
        if self.widths is None:
            return "no rate: too many replies are missing"
        now, least = (round(100 * width, 1) for width in self.widths)
        return f"{now:.1f} points wide; reviews can take off {now - least:.1f} more"


def newest_complete(connection: Connection, *series: Series) -> Edition | None:
    found = editions_before(
        connection, (s.id for s in series), datetime.max.replace(tzinfo=UTC), 1, complete=True
    )
    return found[0] if found else None


def last_complete_run(connection: Connection, *series: Series) -> Edition:
    """Of the series of one line."""
    if found := newest_complete(connection, *series):
        return found
    raise InputError(f"{series[-1].model_id} has no complete run on {series[-1].set_name} to audit")


def start(connection: Connection, edition: Edition, size: int = USUAL_REVIEWS) -> Audit:
    """Audit a run until its sample has `size` replies. An audit that it has already goes on."""
    if catalogue.get_series(connection, edition.series_id).is_traffic:
        raise InputError("traffic has no question set, and cannot be audited")
    if not edition.complete:
        raise InputError(f"run {edition.run_id} is incomplete, so it has no rate to correct")
    if size < ENOUGH:
        raise InputError(f"a corrected rate needs at least {ENOUGH} reviews")
    lock(connection, Lock.RECORD)
    return _open(connection, edition, min(size, EVERY_REPLY), automatic=False)


def _open(connection: Connection, edition: Edition, size: int, *, automatic: bool) -> Audit:
    weak = list(filter(is_weak_answer, audits.rules_in(connection, edition)))
    return audits.open_audit(connection, edition, weak, size, automatic=automatic)


def _frame(connection: Connection, audit: Audit) -> tuple[Frame, Edition]:
    edition = releases.edition_at(connection, audit.run_id)
    assert edition is not None
    return frame_of(connection, edition, audit), edition


def next_audited(connection: Connection, reviewer_id: int, share: float) -> Candidate | None:
    """A reply from an audit that a person began, or else from one that `share` pays for.

    Hold the lock on leases. Whatever would need `Lock.RECORD` is left while another holds that.
    """
    tried: set[int] = set()
    while True:
        current = audits.open_audits(connection)
        room = _AUTOMATIC_AT_ONCE - sum(audit.automatic for audit in current)
        if share and room > 0 and all(audit.automatic or audit.id in tried for audit in current):
            current += _begin_due(connection, share, room)
        waiting = [a for a in current if a.id not in tried and (share or not a.automatic)]
        if not waiting:
            return None
        audit = min(waiting, key=lambda audit: (audit.automatic, _random.random()))
        if found := _draw(connection, audit, reviewer_id):
            return found
        tried.add(audit.id)


def _begin_due(connection: Connection, share: float, most: int) -> list[Audit]:
    due = audits.runs_due(connection, share, most)
    if not (due and queue.try_record_lock(connection)):
        return []
    begun = []
    for edition in due:
        replies = len(audits.frame_of(connection, edition, None))
        size = max(USUAL_REVIEWS, ceil(share * replies))
        begun.append(_open(connection, edition, size, automatic=True))
    return begun


def _draw(connection: Connection, audit: Audit, reviewer_id: int) -> Candidate | None:
    """A drawn reply whose item is settled already takes that verdict, and costs no review."""
    frame, _ = _frame(connection, audit)
    found, waiting, locked = None, False, False
    known: dict[int, Code] = {}
    for row, sampled in _turns(frame.parts, audit.size):
        item, code, free = queue.state_of(connection, row.reply_id, reviewer_id)
        if (code or row.verdict) and not locked:
            if not (locked := queue.try_record_lock(connection)):
                return None
            # Read again under the lock, in case of a correction since.
            code = reviews.settled_as(connection, item)
        if verdict := code or row.verdict:
            known[row.reply_id] = verdict
            sampled.note(verdict)
        elif free:
            found = Candidate(item, row.reply_id)
            break
        else:
            waiting = True
    if known:
        reviews.settle(connection, known)
        audits.add_draws(connection, known)
    if not (found or waiting):
        audits.close_audit(connection, audit)
    return found


def _turns(parts: list[Part], size: int) -> Iterator[tuple[FrameRow, Sampled]]:
    """The replies that an audit lacks: first the gaps in what it has drawn, and then new draws."""
    groups = [Sampled.of(part.group) for part in parts]
    for part, group in zip(parts, groups, strict=True):
        if part.stratum.is_sampled:
            done = group.drawn
            group.drawn = max([done, *(n for n, row in enumerate(part.rows, 1) if row.sampled)])
            yield from ((row, group) for row in part.rows[done : group.drawn] if not row.sampled)
    while _drawn(groups) < size or reviews_needed(groups):
        if (chosen := next_group(groups, _random)) is None:
            return
        group = groups[chosen]
        group.drawn += 1
        yield parts[chosen].rows[group.drawn - 1], group


def _drawn(groups: list[Sampled]) -> int:
    return sum(group.drawn for group in groups if group.stratum.is_sampled)


def recent_progress(connection: Connection) -> list[AuditProgress]:
    """Of the open audits, and then of the last few others."""
    listed = audits.open_audits(connection) + audits.closed_audits(connection, _CLOSED_LISTED)
    return [progress_of(connection, audit) for audit in listed]


def progress_of(connection: Connection, audit: Audit) -> AuditProgress:
    frame, edition = _frame(connection, audit)
    groups = [Sampled.of(part.group) for part in frame.parts]
    sampled, needed = _drawn(groups), reviews_needed(groups)
    parts = [part for part in frame.parts if part.stratum.is_sampled]
    available = sum(len(part.rows) for part in parts)
    return AuditProgress(
        audit=audit,
        series=catalogue.get_series(connection, edition.series_id),
        observed_at=edition.observed_at,
        replies=sum(group.size for group in groups),
        wanted=max(min(audit.size, available), sampled + needed),
        sampled=sampled,
        held_back=sum(row.sampled for part in parts for row in part.rows[len(part.sample) :]),
        needed=needed,
        widths=None if needed else _widths(frame.only_ranked(), edition),
    )


def _widths(frame: Frame, edition: Edition) -> tuple[float, float] | None:
    if not frame.parts:
        return None
    share = run_share([part.group for part in frame.parts], "declined")
    classes, absent = frame.classes(reviewed=True), absent_from(edition, frame.ranked)
    now, least = (
        corrected_rate(classes, each, "declined", absent)
        for each in (share, Estimate(share.value, share.value, share.value))
    )
    return (now.high - now.low, least.high - least.low) if now and least else None
