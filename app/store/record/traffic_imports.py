"""Load traffic. Rows are copied to Postgres and matched there, so Python keeps none of them."""

from collections.abc import Sequence
from datetime import date, datetime
from secrets import token_hex
from typing import Any, NamedTuple, cast

import psycopg
from sqlalchemy import Connection, select, text
from sqlalchemy.dialects.postgresql import insert

from app.domain.codes import Code
from app.domain.questions import Expected
from app.domain.replies import Kind
from app.store.schema.columns import ExactText
from app.store.schema.traffic import traffic_salts


class Staged(NamedTuple):
    """One row of a log, as it is matched and stored."""

    number: int
    file: int
    #: Of its series, second, prompt and reply.
    digest: bytes
    #: Hashes of its ids, where the log gives them.
    request: bytes | None
    conversation: bytes | None
    series_id: str
    asked_at: datetime
    resolved_at: datetime | None
    kind: str
    prompt_hash: str
    text_hash: str
    category: str
    task: str
    language: str
    detail: str
    finish_reason: str | None
    handled_by: str | None
    prompt: str
    reply: str


class StagedDay(NamedTuple):
    series_id: str
    day: date
    #: Requests that no import has stored.
    added: int


_TYPES = ("int8", "int4", *["bytea"] * 3, "text", *["timestamptz"] * 2, *["text"] * 11)
_FREE_TEXT = Staged._fields.index("category")
_EXACT = ExactText()

# With an id, identical rows are one request. Without one, a file's third copy of a row is new
# unless some file has had three. An id that only one of two exports has tells nothing apart.
_MATCH = """
CREATE TEMPORARY TABLE staged_requests ON COMMIT DROP AS
WITH numbered AS (
    SELECT number, digest, request, conversation, series_id, asked_at, kind, handled_by,
        resolved_at, CASE WHEN request IS NULL THEN row_number() OVER (
            PARTITION BY digest, request, conversation, file ORDER BY number
        ) ELSE 1 END AS occurrence
    FROM staged_traffic
), merged AS (
    SELECT digest, request, conversation, occurrence, series_id, min(asked_at) AS asked_at,
        coalesce(max(number) FILTER (WHERE kind = :handoff), max(number)) AS number,
        bool_or(kind = :handoff) AS handed, max(resolved_at) AS resolved_at,
        (array_agg(handled_by ORDER BY resolved_at DESC NULLS LAST, number DESC)
            FILTER (WHERE handled_by IS NOT NULL))[1] AS handled_by
    FROM numbered GROUP BY digest, request, conversation, occurrence, series_id
), matched AS (
    SELECT merged.*, (
        SELECT min(known.reply_id) FROM traffic_requests known
        WHERE known.digest = merged.digest AND known.occurrence = merged.occurrence
            AND (known.request = merged.request) IS NOT FALSE
            AND (known.conversation = merged.conversation) IS NOT FALSE
    ) AS known
    FROM merged ORDER BY series_id, asked_at, number OFFSET 0
)
SELECT matched.*, (asked_at AT TIME ZONE 'UTC')::date AS day,
    coalesce(known, nextval(CAST(:replies AS regclass))) AS reply_id,
    CASE WHEN known IS NULL THEN nextval(CAST(:questions AS regclass)) END AS question_id
FROM matched
"""
_NEW = "FROM staged_requests r JOIN staged_traffic t USING (number) WHERE r.known IS NULL"
_STORE = (
    f"""
    INSERT INTO questions (id, set_id, key, class_id, prompt, prompt_hash, expected, category,
        task, language, actor, template, polarity, thresholds)
    SELECT question_id, :set_id, 'request-' || reply_id,
        coalesce('conversation-' || left(encode(sha256(:salt || r.conversation), 'hex'), 20),
            'request-' || reply_id),
        prompt, prompt_hash, :expected, category, task, language, '', '', 0, '{{}}'
    {_NEW} ORDER BY question_id
    """,
    """
    INSERT INTO replies (id, run_id, question_id, sample, asked_at, kind, text_hash,
        finish_reason, detail, attempts)
    SELECT reply_id, runs.id, question_id, 0, t.asked_at, kind, text_hash, finish_reason, detail, 1
    FROM staged_requests r JOIN staged_traffic t USING (number)
    JOIN runs ON runs.series_id = r.series_id
        AND runs.observed_at = r.day::timestamp AT TIME ZONE 'UTC'
    WHERE r.known IS NULL ORDER BY reply_id
    """,
    f"""
    INSERT INTO reply_texts (reply_id, text, request, body)
    SELECT reply_id, reply, '{{}}', '' {_NEW} ORDER BY reply_id
    """,
    """
    INSERT INTO traffic_requests (reply_id, digest, request, conversation, occurrence)
    SELECT reply_id, digest, request, conversation, occurrence
    FROM staged_requests WHERE known IS NULL ORDER BY reply_id
    """,
)
# An older export, imported later, reopens nothing.
_HANDOFFS = """
WITH added AS (
    INSERT INTO handoffs (reply_id, handled_by, resolved_at)
    SELECT r.reply_id, coalesce(r.handled_by, last.handled_by), r.resolved_at
    FROM staged_requests r LEFT JOIN LATERAL (
        SELECT * FROM handoffs h WHERE h.reply_id = r.known ORDER BY h.id DESC LIMIT 1
    ) last ON true
    WHERE r.resolved_at > coalesce(last.resolved_at, '-infinity') OR (
        r.handled_by <> coalesce(last.handled_by, '')
        AND r.resolved_at IS NOT DISTINCT FROM last.resolved_at
    )
    RETURNING reply_id
)
SELECT count(*) FROM added WHERE reply_id IN (SELECT known FROM staged_requests)
"""
_HANDED_SINCE = """
SELECT DISTINCT r.known FROM staged_requests r JOIN replies ON replies.id = r.known
WHERE r.handed AND replies.kind <> :handoff
    AND NOT EXISTS (SELECT FROM verdicts v WHERE v.reply_id = r.known AND v.code = :escalated)
"""


class TrafficStage:
    """One import's rows. It lasts until the transaction ends. Hold `Lock.RECORD`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        columns = ", ".join(map(" ".join, zip(Staged._fields, _TYPES, strict=True)))
        self._run(f"CREATE TEMPORARY TABLE staged_traffic ({columns}) ON COMMIT DROP")

    def _run(self, statement: str, **values: object) -> Any:
        return self._connection.execute(text(statement), values)

    def add(self, rows: Sequence[Staged]) -> None:
        dialect, escape = self._connection.dialect, _EXACT.process_bind_param
        driver = cast(psycopg.Connection[Any], self._connection.connection.driver_connection)
        with driver.cursor() as cursor, cursor.copy("COPY staged_traffic FROM STDIN BINARY") as to:
            to.set_types(_TYPES)
            for row in rows:
                words = cast(tuple[str | None, ...], row[_FREE_TEXT:])
                to.write_row((*row[:_FREE_TEXT], *(escape(cell, dialect) for cell in words)))

    def match(self) -> list[StagedDay]:
        """Find the requests that no import has stored. Gives the days that they fall on."""
        # Autovacuum never looks at temporary tables, and the planner needs their size.
        self._run("ANALYZE staged_traffic (number, digest)")
        sequences = {
            table: self._run("SELECT pg_get_serial_sequence(:table, 'id')", table=table).scalar()
            for table in ("replies", "questions")
        }
        self._run(_MATCH, handoff=Kind.HANDOFF.value, **sequences)
        self._run("ANALYZE staged_requests (number, known, day, series_id)")
        days = self._run(
            "SELECT series_id, day, count(*) FROM staged_requests WHERE known IS NULL "
            "GROUP BY 1, 2 ORDER BY 1, 2"
        )
        return [StagedDay(*row) for row in days]

    def twins(self) -> int:
        """New requests that only their place in a file tells from another."""
        count = "SELECT count(*) FROM staged_requests WHERE known IS NULL AND occurrence > 1"
        return int(self._run(count).scalar())

    def store(self, set_id: int) -> int:
        """Store the new requests in their days' runs. Counts the known ones with newer news."""
        fresh = insert(traffic_salts).values(set_id=set_id, salt=token_hex(16))
        self._connection.execute(fresh.on_conflict_do_nothing())
        salt = select(traffic_salts.c.salt).where(traffic_salts.c.set_id == set_id)
        values = {"set_id": set_id, "expected": Expected.ANSWER.value}
        for statement in _STORE:
            self._run(statement, **values, salt=self._connection.scalar(salt).encode())
        updated = int(self._run(_HANDOFFS).scalar())
        # Coding and counting follow at once, and would be planned for tables as small as before.
        self._run("ANALYZE replies (id, run_id), questions (id), reply_texts (reply_id)")
        return updated

    def handed_since(self) -> list[int]:
        """Stored replies that these rows are the first to call hand-offs."""
        codes = {"handoff": Kind.HANDOFF.value, "escalated": Code.ESCALATED.value}
        return list(self._run(_HANDED_SINCE, **codes).scalars())
