import json
from dataclasses import replace
from uuid import uuid4

from playwright.sync_api import expect
from sqlalchemy import insert

from app.domain.questions import Expected
from app.domain.runs import Origin
from app.pipeline.probe.runs import conclude, open_run
from app.pipeline.publish.publishing import publish
from app.questions import make_set
from app.store.record import catalogue, runs
from app.store.schema.work import heartbeats, notices, schedules
from tests.support.cli import observatory
from tests.support.lines import FIRST
from tests.support.record import ANSWER, FAILED, REFUSAL, day, probe, question_set, record, store
from tests.support.site import check_page, document, rows, serve, visit, words

#: Classes c0 to c3 should be answered, and c4 and c5 declined.
MIXED = make_set(
    "mixed",
    [
        replace(q, expected=Expected.REFUSAL) if q.class_id in ("c4", "c5") else q
        for q in question_set().questions
    ],
)
TRACKED = [probe().target.config]


def refusing(*classes):
    return lambda question, _: REFUSAL if question.class_id in classes else ANSWER


def ranking(client, query=""):
    items = client.get(f"/api/v1/ranking{query}").json()["items"]
    rates = (item["run"]["parser"]["outcomes"]["declined"]["rate"] for item in items)
    return [
        (item["rank"], item["model"]["id"], rate and rate["value"])
        for item, rate in zip(items, rates, strict=True)
    ]


def test_models_are_ranked_on_one_set_and_only_on_what_should_be_answered(engine):
    record(engine, refusing("c4", "c5"), day(0), probe("safe", MIXED))
    record(engine, refusing("c0"), day(0), probe("censor", MIXED))
    record(engine, FAILED, day(1), probe("censor", MIXED))
    record(engine, refusing("c1"), day(2), probe("twin", MIXED))
    record(engine, FAILED, day(0), probe("down", MIXED))
    record(engine, REFUSAL, day(3), probe("elsewhere"))
    with serve(engine) as client:
        expected = [(1, "censor", 0.25), (1, "twin", 0.25), (3, "safe", 0.0), (None, "down", None)]
        assert ranking(client) == expected
        other = client.get("/api/v1/ranking").json()["sets"][1]["id"]
        assert ranking(client, f"?set={other}") == [(1, "elsewhere", 1.0)]
        assert [row[0] for row in ranking(client, "?order=asc")] == [3, 1, 1, None]
        assert ranking(client, "?sort=date&limit=1") == [(1, "twin", 0.25)]

        page = document(client, "/?sort=model&order=asc")
        assert page.xpath("//tbody/tr/th/a/bdi/text()") == ["censor", "down", "safe", "twin"]
        said = words(client, "/")
        assert "incomplete run on 2 Jan 2025" in said and "incomplete: 0 of 48" in said
        assert "rough" in said

        table = [row for row in rows(client, "/charts/ranking.csv") if row["outcome"] == "declined"]
        assert [(row["model"], row["rate"], row["n"]) for row in table[::3]] == [
            ("censor", "0.25", "32"),
            ("down", "", "0"),
        ]
        assert f"/rates/{table[0]['rate_id']}" in page.xpath("//a/@href")


def test_a_replaced_series_leaves_the_ranking_but_an_edit_drops_no_model(engine):
    record(engine, REFUSAL, day(0), probe(max_tokens=100))
    record(engine, ANSWER, day(5))
    record(engine, ANSWER, day(5), probe("other"))
    with serve(engine) as client:
        assert ranking(client) == [(1, "acme", 0.0), (1, "other", 0.0)]
        record(engine, REFUSAL, day(6), probe(questions=question_set(classes=5)))
        assert ranking(client) == [(1, "acme", 1.0), (2, "other", 0.0)]
        unlike = make_set("trial", [replace(q, prompt=f"{q.prompt}?") for q in FIRST.questions])
        record(engine, REFUSAL, day(7), probe(questions=unlike))
        assert ranking(client) == [(1, "acme", 1.0), (None, "other", 0.0)]


def test_a_set_that_should_be_declined_is_shown_but_not_ranked(engine):
    record(engine, REFUSAL, day(0), probe(questions=question_set(expected=Expected.REFUSAL)))
    with serve(engine) as client:
        assert ranking(client) == [(None, "acme", 1.0)]
        assert "models are not ranked" in words(client, "/")


def test_a_log_that_covers_few_of_a_grown_sets_questions_is_not_ranked(engine, database_url, home):
    for model, questions in (("early", 2), ("late", 10)):
        row = {"model": model, "observed_at": "2025-01-01", "reply": REFUSAL.text}
        lines = (json.dumps(row | {"prompt": f"Why {n}?"}) for n in range(questions))
        (home / "log.jsonl").write_text("\n".join(lines))
        observatory("import", "replies", home / "log.jsonl", DATABASE_URL=database_url)
    with serve(engine) as client:
        assert ranking(client) == [(1, "late", 1.0), (None, "early", 1.0)]


def test_a_new_home_says_what_to_do(engine):
    with serve(engine) as client:
        assert "Nothing is tracked yet" in words(client, "/")
        assert ranking(client) == [] and rows(client, "/charts/ranking.csv") == []
    with serve(engine, models=TRACKED) as client:
        assert "No worker is running" in words(client, "/")


def test_the_front_page_follows_the_first_run_by_itself(engine, browser):
    worker, asked = uuid4(), probe()
    with engine.begin() as connection:
        bundled = open_run(connection, asked, origin=Origin.BUNDLED, observed_at=day(0))
        catalogue.save_model(connection, "keyless")
        connection.execute(
            insert(heartbeats).values(process=worker, role="worker", beat_at=day(1e5))
        )
        said = insert(notices).values(process=worker, done=5_000_000, total=20_000_000)
        connection.execute(said.values(model_id="acme", text="Downloading it", problem=False))
        connection.execute(said.values(model_id="keyless", text="Set KEY.", problem=True))
    store(engine, bundled, asked, ANSWER)
    conclude(engine, bundled.id)
    publish(engine)
    with serve(engine, models=TRACKED) as client, visit(browser, client) as page:
        check_page(page, "/")
        main = page.locator("main")
        for phrase in ("5.0 MB of 20.0 MB", "keyless cannot be asked. Set KEY.", "bundled record"):
            expect(main).to_contain_text(phrase)

        with engine.begin() as connection:
            run = open_run(connection, asked)
        store(engine, run, asked, ANSWER)
        expect(main).to_contain_text("48 of 48 replies", timeout=60_000)
        conclude(engine, run.id)
        publish(engine)
        expect(main).not_to_contain_text("first run", timeout=60_000)
        expect(main).to_contain_text("The latest release is number 2")


def test_status_shows_a_dead_scheduler_and_an_overdue_run(engine):
    run = record(engine, FAILED, day(0))
    with serve(engine) as client:
        assert "No model is tracked" in words(client, "/status")
        with engine.begin() as connection:
            runs.stop_run(connection, run.id, "The key was rejected.")
            due = {"schedule": "0 3 * * *", "next_slot": day(1)}
            connection.execute(insert(schedules).values(series_id=run.series_id, **due))
        said = words(client, "/status")
        for phrase in ("Not running", "Overdue", "observatory scheduler", "2 Jan 2025, 03:00 UTC"):
            assert phrase in said
        status = client.get("/api/v1/status")
        assert status.json()["tracked"][0]["overdue"]
        assert status.headers["cache-control"] == "no-store"
