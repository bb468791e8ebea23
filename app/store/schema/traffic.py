"""What traffic adds to the record. All of it is insert-only, and none of it is published."""

from sqlalchemy import Column, ForeignKey, Index, Integer, LargeBinary, Table, Text, text

from app.store.schema.columns import ExactText, Moment, identity, metadata, now, required
from app.store.schema.record import codes

# Goes into each conversation's class id, whose hash is public, so that no id can be guessed.
traffic_salts = Table(
    "traffic_salts",
    metadata,
    Column("set_id", ForeignKey("question_sets.id"), primary_key=True),
    required("salt", Text),
)

# How a request is known when another export holds it again. The two ids are hashed.
traffic_requests = Table(
    "traffic_requests",
    metadata,
    Column("reply_id", ForeignKey("replies.id"), primary_key=True),
    required("digest", LargeBinary, index=True),
    Column("request", LargeBinary),
    Column("conversation", LargeBinary),
    required("occurrence", Integer),
)

# What logs have said of a request that went to a person. The latest row counts.
handoffs = Table(
    "handoffs",
    metadata,
    identity(),
    required("reply_id", ForeignKey("replies.id"), index=True),
    Column("handled_by", ExactText),
    Column("resolved_at", Moment),
    now("stored_at"),
)
Index("codes_escalated_idx", codes.c.reply_id, postgresql_where=text("code = 'escalated'"))
