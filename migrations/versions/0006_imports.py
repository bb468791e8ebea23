"""What has been imported, so that importing it again adds nothing."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE imported_rows (
            digest bytea NOT NULL,
            occurrence integer NOT NULL,
            PRIMARY KEY (digest, occurrence)
        );
        CREATE TRIGGER insert_only BEFORE UPDATE OR DELETE OR TRUNCATE ON imported_rows
            EXECUTE FUNCTION refuse_change();
    """)
