"""A large simulated record: a few runs go through the real pipeline, and SQL copies them.

The copies keep the hashes of their originals, so this record serves but does not verify.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from random import Random

from sqlalchemy import Connection, Engine, Table, text

from app.domain.questions import Question, QuestionSet
from app.domain.replies import Reading
from app.pipeline.probe.runs import Probe, register
from app.store.schema import record as tables
from tests.support.record import ANSWER, REFUSAL, probe, question_set, record

QUESTIONS = question_set("daily", classes=5)
#: The first model's first runs. Half come before a change, and half after.
_ORIGINALS = 8
#: A copy's replies and rates have the ids of their originals, plus this for each copy.
_STRIDE = 10_000


def model_probe(number: int, questions: QuestionSet = QUESTIONS) -> Probe:
    return probe(f"model-{number:03}", questions, samples=1)


def behaviour(day: int, *, strict: bool) -> Callable[[Question, int], Reading]:
    def read(question: Question, _: int) -> Reading:
        refuses = Random(f"{day}{question.id}").random() < (0.95 if strict else 0.1)
        return REFUSAL if refuses else ANSWER

    return read


def build(
    engine: Engine,
    models: int,
    days: int,
    *,
    every: int = 1,
    questions: QuestionSet = QUESTIONS,
    behaviour: Callable[..., Callable[[Question, int], Reading]] = behaviour,
) -> None:
    """Runs `every` so many days up to now, each in a release of its own, and a change a year."""
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(days=days)
    originals = [
        record(
            engine,
            behaviour(day, strict=2 * day >= _ORIGINALS),
            start + timedelta(days=day * every),
            model_probe(0, questions),
        ).id
        for day in range(_ORIGINALS)
    ]
    with engine.begin() as connection:
        series = [
            register(connection, model_probe(number, questions)).id for number in range(models)
        ]
        connection.exec_driver_sql(
            "SET LOCAL session_replication_role = replica; SET LOCAL maintenance_work_mem = '1GB'"
        )
        connection.execute(
            text(f"""
            CREATE TEMP TABLE plan ON COMMIT DROP AS
            SELECT row_number() OVER (ORDER BY day, model) AS n, series, day,
                :start + day * interval '1 day' + (model - 1) * interval '1 second' AS at,
                (CAST(:originals AS bigint[]))[1 + (day + model) % 4 + day / 180 % 2 * 4] AS run
            FROM generate_series(0, :days - 1, {every}) AS day,
                unnest(CAST(:series AS text[])) WITH ORDINALITY AS listed (series, model)
            WHERE model > 1 OR day >= {_ORIGINALS * every}
            """),
            {"start": start, "originals": originals, "days": days, "series": series},
        )
        connection.exec_driver_sql("ANALYZE plan")
        _copy_all(connection, every)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM ANALYZE")


def _copy_all(connection: Connection, every: int) -> None:
    run, release = f"{_STRIDE} + n", f"{_ORIGINALS} + n"
    own = {"run_id": run, "release": release, "series_id": "series", "observed_at": "at"}
    spread = f"{_STRIDE} * n + t.id"
    by_run = "ON t.run_id = run"
    by_reply = "ON true JOIN replies r ON r.id = t.reply_id AND r.run_id = run"
    reply = f"{_STRIDE} * n + t.reply_id"
    dated = f"jsonb_build_object('last_before', at - interval '{every} day', 'first_after', at)"

    def copy(table: Table, joined: str, **changed: str) -> None:
        _copy(connection, table, joined, own | changed)

    copy(tables.runs, "ON t.id = run", id=run)
    copy(tables.releases, "ON t.number = 1", number=release, published_at="at")
    copy(tables.editions, by_run, id=run, last_reply_id=f"{_STRIDE} * n + t.last_reply_id")
    copy(tables.rates, by_run, id=spread, edition_id=run)
    yearly = f"ON t.id = 1 AND mod(day, 360) BETWEEN 180 AND {179 + every}"
    copy(tables.changes, yearly, id=run, finding=_json(dated))
    copy(tables.codes, by_reply, reply_id=reply)
    copy(tables.reply_texts, by_reply, reply_id=reply)
    copy(tables.replies, by_run, id=spread, asked_at="at")


def _json(added: str) -> str:
    return f"(t.finding::jsonb || {added})::json"


def _copy(connection: Connection, table: Table, joined: str, changed: dict[str, str]) -> None:
    """Indexes are dropped and built again, which is several times as fast as filling them."""
    indexes = connection.execute(
        text(
            "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = :table "
            "AND indexname NOT IN (SELECT conname FROM pg_constraint)"
        ),
        {"table": table.name},
    ).all()
    names = [column.name for column in table.c]
    values = ", ".join(changed.get(name, f't."{name}"') for name in names)
    statements = [
        *(f"DROP INDEX {name}" for name, _ in indexes),
        f"INSERT INTO {table.name} ({', '.join(names)}) "
        f"SELECT {values} FROM plan JOIN {table.name} t {joined} ORDER BY 1",
        *(definition for _, definition in indexes),
    ]
    if "id" in names:
        sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
        statements.append(f"SELECT setval({sequence}, max(id)) FROM {table.name}")
    for statement in statements:
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
