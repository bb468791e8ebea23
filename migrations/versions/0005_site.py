"""Tell running sites when the public record changes, and index what they read."""

from alembic import op

revision = "0005"
down_revision = "0004"

_ANNOUNCE = """
CREATE FUNCTION announce_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NOTIFY public_record;
    RETURN NULL;
END $$;
"""

# Rates, editions, changes and verdicts become public with the row of their release.
_PUBLIC = (
    *("releases", "annotations", "change_notes", "withdrawals"),
    *("models", "question_sets", "series"),
)


def upgrade() -> None:
    op.execute(_ANNOUNCE)
    for table in _PUBLIC:
        op.execute(
            f"CREATE TRIGGER announce AFTER INSERT OR UPDATE ON {table} "
            "FOR EACH ROW EXECUTE FUNCTION announce_change()"
        )
    op.execute("CREATE INDEX editions_order_idx ON editions (observed_at, run_id)")
    op.execute("CREATE INDEX editions_revised_idx ON editions (id) WHERE reasons <> '{}'")
