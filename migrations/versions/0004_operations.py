"""Webhook deliveries."""

from alembic import op

revision = "0004"
down_revision = "0003"

_TABLES = """
CREATE TABLE deliveries (
    event TEXT PRIMARY KEY,
    payload JSON NOT NULL,
    attempts INTEGER DEFAULT 0 NOT NULL,
    next_attempt_at TIMESTAMPTZ DEFAULT clock_timestamp(),
    delivered_at TIMESTAMPTZ
);
CREATE INDEX deliveries_waiting_idx ON deliveries (next_attempt_at)
    WHERE next_attempt_at IS NOT NULL;
CREATE INDEX runs_finished_at_idx ON runs (finished_at);
"""


def upgrade() -> None:
    op.execute(_TABLES)
