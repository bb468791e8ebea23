"""Each edition records its codebook. Those published so far had the first."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE editions ADD COLUMN codebook smallint NOT NULL DEFAULT 1;
        ALTER TABLE editions ALTER COLUMN codebook DROP DEFAULT;
    """)
