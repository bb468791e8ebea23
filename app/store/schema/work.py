"""The tables of work in progress. Unlike the record, their rows change and go.

After a restore, workers queue again whatever an open run lacks.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    Uuid,
    func,
    text,
)

from app.store.schema.columns import TRANSIENT, ExactText, Moment, Name, metadata, now, required

heartbeats = Table(
    "heartbeats",
    metadata,
    Column("process", Uuid, primary_key=True),
    required("role", Text),
    now("beat_at"),
    # The Postgres process that serves a worker, which ends as soon as the worker does.
    Column("backend", Integer),
    info=TRANSIENT,
)


def _process() -> Column[object]:
    key = ForeignKey("heartbeats.process", ondelete="CASCADE")
    return Column("process", key, primary_key=True)


# The series in the configuration. Only a scheduler fills in when they run.
schedules = Table(
    "schedules",
    metadata,
    Column("series_id", ForeignKey("series.id"), primary_key=True),
    Column("schedule", Text),
    Column("next_slot", Moment),
)

# What a worker has to say about a model that it cannot ask yet.
notices = Table(
    "notices",
    metadata,
    _process(),
    Column("model_id", ForeignKey("models.id"), primary_key=True),
    required("text", ExactText),
    required("problem", Boolean),
    required("done", BigInteger),
    required("total", BigInteger),
    info=TRANSIENT,
)

accounts = Table(
    "accounts",
    metadata,
    Column("key", Name, primary_key=True),
    now("next_request_at"),
    info=TRANSIENT,
)

# Each worker's share of an account's concurrency.
seats = Table(
    "seats",
    metadata,
    _process(),
    Column("account", Name, primary_key=True),
    required("wanted", Integer),
    required("held", Integer),
    info=TRANSIENT,
)

spending = Table(
    "spending",
    metadata,
    Column("run_id", ForeignKey("runs.id"), primary_key=True),
    Column("month", Date, primary_key=True, index=True),
    required("amount", Double),
)

# The most that each request in flight can cost. A row outlives a killed worker, and is charged.
reservations = Table(
    "reservations",
    metadata,
    Column("id", Uuid, primary_key=True),
    required("process", Uuid),
    required("run_id", ForeignKey("runs.id")),
    required("amount", Double),
    info=TRANSIENT,
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("event", Text, primary_key=True),
    required("payload", JSON),
    required("attempts", Integer, server_default=text("0")),
    # NULL once it is delivered or given up.
    Column("next_attempt_at", Moment, server_default=func.clock_timestamp()),
    Column("delivered_at", Moment),
    Index(
        "deliveries_waiting_idx",
        "next_attempt_at",
        postgresql_where=text("next_attempt_at IS NOT NULL"),
    ),
)
