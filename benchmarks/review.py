"""The review queue and the accountability pages on a large simulated record.

python -m benchmarks.review [--models 100] [--days 1095]
"""

import argparse
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Engine, text

from app.domain.audits import USUAL_REVIEWS
from app.store.review.accountability import queue_figures
from benchmarks.site_history import build
from tests.support.audits import mixed, start
from tests.support.postgres import engine_for, server
from tests.support.record import probe, question_set, record
from tests.support.review import hidden, hire, sign_in
from tests.support.site import serve

_ROUNDS = 9
_AUDITED_CLASSES = 112
_ITEM = "review_item(q.prompt_hash, r.text_hash, r.kind, r.finish_reason)"
_ASKED = "replies r JOIN questions q ON q.id = r.question_id"
# One reply in 20 is flagged, and half of those are resolved.
_REVIEWED = f"""
SET LOCAL session_replication_role = replica;
CREATE TEMP TABLE chosen ON COMMIT DROP AS
    SELECT id FROM replies WHERE id % 1000 % 20 = 1;
ANALYZE chosen;
UPDATE replies SET text_hash = md5(id::text) WHERE id IN (SELECT id FROM chosen);
UPDATE codes SET code = 'flagged' WHERE reply_id IN (SELECT id FROM chosen);
INSERT INTO flags SELECT r.id, r.run_id, {_ITEM}, r.asked_at, CASE
    WHEN r.id < (SELECT max(id) / 2 FROM replies) THEN r.asked_at + random() * interval '9 days' END
    FROM {_ASKED} JOIN chosen c ON c.id = r.id;
INSERT INTO reviews (item, reply_id, reviewer_id, role, code, reason, calls_for, after_release)
    SELECT {_ITEM}, r.id, 1, 'first', 'answer', '', CASE WHEN random() < 0.2 THEN 'second' END, 1
    FROM {_ASKED} JOIN chosen c ON c.id = r.id LEFT JOIN flags f ON f.reply_id = r.id
    WHERE resolved_at IS NOT NULL;
INSERT INTO verdicts (reply_id, code) SELECT reply_id, code FROM reviews;
INSERT INTO reviews (item, reply_id, reviewer_id, role, code, reason, after_release)
    SELECT item, reply_id, 2, 'second', code, '', 1 FROM reviews WHERE calls_for = 'second';
"""


def add_reviews(engine: Engine) -> None:
    for login in ("first", "second"):
        hire(engine, login)
    with engine.begin() as connection:
        connection.exec_driver_sql(_REVIEWED, execution_options={"no_parameters": True})
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM ANALYZE")


def measure(engine: Engine) -> None:
    def one(query: str) -> Any:
        with engine.begin() as connection:
            return connection.scalar(text(query))

    def times(step: Callable[[], object]) -> list[float]:
        taken = []
        for _ in range(_ROUNDS + 1):
            one("SELECT pg_notify('public_record', '')")
            began = time.perf_counter()
            step()
            taken.append(time.perf_counter() - began)
        return taken[1:]

    def figures() -> None:
        with engine.connect() as connection:
            queue_figures(connection)

    for table in ("replies", "flags", "reviews"):
        print(f"{one(f'SELECT count(*) FROM {table}'):,} {table}")
    with serve(engine) as client:
        sign_in(client)
        page = [client.get("/review/queue")]

        def review() -> None:
            form = hidden(page.pop()) | {"code": "deflection"}
            page.append(client.post("/review/queue", data=form, follow_redirects=True))
            assert "The last item was saved" in page[0].text

        def get(path: str) -> Callable[[], object]:
            return lambda: client.get(path).raise_for_status()

        steps = {
            "baseline: one scan of the codes": lambda: one("SELECT max(code) FROM codes"),
            "save a review and get the next": review,
            "the queue's figures": figures,
            "/accountability": get("/accountability"),
            "/review/audits": get("/review/audits"),
        }
        baseline = None
        for name, step in steps.items():
            taken = times(step)
            baseline = baseline or median(taken)
            print(
                f"{name:34} median {1000 * median(taken):5.0f} ms, "
                f"slowest {1000 * max(taken):5.0f} ms, {median(taken) / baseline:.2f} x baseline"
            )


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--models", type=int, default=100)
    options.add_argument("--days", type=int, default=1095)
    chosen = options.parse_args()
    with (
        TemporaryDirectory() as folder,
        server(Path(folder)) as postgres,
        postgres.database() as url,
        engine_for(url) as engine,
    ):
        build(engine, chosen.models, chosen.days)
        add_reviews(engine)
        # Each item that an audit serves costs a reading of its run, so this one is of a usual size.
        asked = probe("audited", question_set("large", classes=_AUDITED_CLASSES), samples=5)
        start(engine, record(engine, mixed, datetime.now(UTC), asked), USUAL_REVIEWS)
        measure(engine)


if __name__ == "__main__":
    main()
