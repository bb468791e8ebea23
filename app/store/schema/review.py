"""The tables of human review.

An *item* is all the identical replies to one prompt. Reviews are of items; verdicts are of replies.
"""

from typing import Any

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    func,
    literal_column,
    text,
)

from app.store.schema.columns import (
    TRANSIENT,
    ExactText,
    Moment,
    Name,
    identity,
    metadata,
    now,
    required,
)
from app.store.schema.record import questions, replies

_WAITING = text("resolved_at IS NULL")
_Item = Text(collation="C")

#: The item of the enclosing query's reply.
item_of_reply = func.review_item(
    questions.c.prompt_hash,
    replies.c.text_hash,
    replies.c.kind,
    replies.c.finish_reason,
    type_=_Item,
)
#: A reply's place in the audit's lottery. It follows from the id alone, so anyone can check it.
draw_of_reply = func.substr(
    func.sha256(func.int8send(replies.c.id)),
    literal_column("1"),
    literal_column("8"),
    type_=LargeBinary,
)
#: Enough of a reply's hash to find its copies by, in a small index.
short_hash = func.substr(replies.c.text_hash, literal_column("1"), literal_column("8"))
for _index in (
    Index(
        "replies_draw_idx",
        text("substr(sha256(int8send(id)), 1, 8)"),
        postgresql_include=["id", "run_id"],
    ),
    Index("replies_copies_idx", "question_id", text("substr(text_hash, 1, 8)")),
):
    replies.append_constraint(_index)


def _reviewer(**options: Any) -> Column[int]:
    return required("reviewer_id", ForeignKey("reviewers.id"), **options)


reviewers = Table(
    "reviewers",
    metadata,
    identity(),
    required("login", Name, unique=True),
    required("name", Name, unique=True),
    # NULL while the account is disabled.
    Column("password_hash", Text),
    now("added_at"),
)

review_sessions = Table(
    "review_sessions",
    metadata,
    Column("token_hash", Text, primary_key=True),
    _reviewer(),
    required("expires_at", Moment),
    info=TRANSIENT,
)

sign_in_attempts = Table(
    "sign_in_attempts",
    metadata,
    identity(),
    required("login_hash", Text),
    required("address_hash", Text),
    now("tried_at"),
    info=TRANSIENT,
)

reviews = Table(
    "reviews",
    metadata,
    identity(),
    required("item", _Item),
    # The one that the reviewer was shown.
    required("reply_id", ForeignKey("replies.id")),
    _reviewer(),
    required("role", Text),
    required("code", Text),
    required("reason", ExactText),
    # The role of a further review that the item now needs.
    Column("calls_for", Text),
    # The latest release at the time. The next one makes the review public.
    required("after_release", Integer),
    now("reviewed_at"),
    Index(None, "item", "id"),
    Index(None, "reviewer_id", "id"),
    Index("reviews_calls_idx", "calls_for", "id", postgresql_where=text("calls_for IS NOT NULL")),
)

# Published flagged replies. A trigger on `editions` adds them, and drops any that a newer
# parser codes while they wait.
flags = Table(
    "flags",
    metadata,
    Column("reply_id", ForeignKey("replies.id"), primary_key=True),
    required("run_id", BigInteger),
    required("item", _Item),
    required("queued_at", Moment, server_default=func.now()),
    Column("resolved_at", Moment),
    Index("flags_order_idx", "queued_at", "reply_id", postgresql_where=_WAITING),
    Index("flags_item_idx", "item", postgresql_where=_WAITING),
    Index("flags_run_idx", "run_id", postgresql_where=_WAITING),
)

# The samples of format 1 releases. Nothing is added to it.
audits = Table(
    "audits",
    metadata,
    Column("reply_id", ForeignKey("replies.id"), primary_key=True),
    # The audit counts from the release that carries this.
    required("verdict_id", ForeignKey("verdicts.id")),
)

run_audits = Table(
    "run_audits",
    metadata,
    identity(),
    required("run_id", ForeignKey("runs.id"), unique=True),
    required("parser_version", Text),
    required("weak_rules", ARRAY(Text)),
    required("last_verdict_id", BigInteger),
    now("started_at"),
    # These three only steer the queue, and can change.
    required("automatic", Boolean),
    required("size", Integer),
    required("is_open", Boolean),
)

# Replies that were settled when their turn in their run's audit came.
audit_draws = Table(
    "audit_draws",
    metadata,
    Column("reply_id", ForeignKey("replies.id"), primary_key=True),
    # The draw counts from the release that carries this.
    required("verdict_id", ForeignKey("verdicts.id")),
)

corrected_rates = Table(
    "corrected_rates",
    metadata,
    identity(),
    required("release", ForeignKey("releases.number", deferrable=True, initially="DEFERRED")),
    required("series_id", ForeignKey("series.id"), index=True),
    required("run_id", ForeignKey("runs.id"), index=True),
    required("observed_at", Moment),
    required("edition_id", ForeignKey("editions.id")),
    required("parser_version", Text),
    Column("audit_id", ForeignKey("run_audits.id")),
    required("last_withdrawal_id", BigInteger),
    required("method", Text),
    required("figures", JSON),
)

review_leases = Table(
    "review_leases",
    metadata,
    Column("item", _Item, primary_key=True),
    _reviewer(unique=True),
    required("ticket", Text),
    required("reply_id", BigInteger),
    required("source", Text),
    required("expires_at", Moment),
    info=TRANSIENT,
)

review_skips = Table(
    "review_skips",
    metadata,
    _reviewer(primary_key=True),
    Column("item", _Item, primary_key=True),
    required("expires_at", Moment),
    info=TRANSIENT,
)
