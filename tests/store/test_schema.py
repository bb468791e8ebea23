import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from app.domain.errors import InputError
from app.store.db.database import migrate, open_database
from app.store.schema.columns import metadata
from tests.support.record import ANSWER, day, record

INSERT_ONLY = (
    *("questions", "series", "replies", "reply_texts", "withdrawals", "codes", "verdicts"),
    *("releases", "editions", "rates", "changes", "change_notes", "annotations"),
    *("run_audits", "audit_draws", "corrected_rates"),
    *("released_notes", "answer_keys", "key_points", "model_states", "model_labels"),
)


def test_the_migrations_build_the_tables_that_the_code_describes(engine):

    def ours(name, kind, *_):
        return not (kind == "table" and name.startswith("pgqueuer"))

    options = {"include_object": lambda _, name, kind, *rest: ours(name, kind)}
    with engine.connect() as connection:
        assert (
            compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        )


def test_the_record_can_only_grow(engine):
    record(engine, ANSWER, day(0))
    statements = ["DELETE FROM runs", "UPDATE question_sets SET version = 'x'"]
    for table in INSERT_ONLY:
        column = metadata.tables[table].c[1].name
        statements += [
            f"UPDATE {table} SET {column} = {column}",
            f"DELETE FROM {table}",
            f"TRUNCATE {table} CASCADE",
        ]
    for statement in statements:
        with engine.connect() as connection, pytest.raises(IntegrityError, match="insert-only"):
            connection.execute(text(statement))


def test_a_database_newer_than_the_code_is_refused(engine):
    with engine.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer than this program"):
        migrate(engine)


@pytest.mark.parametrize(
    "address",
    [
        "postgres://someone:s3cret@/nothing?host=/no/such/folder",
        "postgresql://someone:at@s3cret@127.0.0.1/nothing",
        "mysql://someone:s3cret@127.0.0.1/nothing",
        "s3cret",
    ],
)
def test_an_unusable_address_is_named_without_its_password(monkeypatch, address):
    monkeypatch.setenv("DATABASE_URL", address)
    with pytest.raises(InputError, match="DATABASE_URL") as refused, open_database():
        pass
    assert "s3cret" not in str(refused.value)
