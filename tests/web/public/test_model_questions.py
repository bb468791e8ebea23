"""A model's page on the built-in sets, and beside an archive."""

from dataclasses import replace
from pathlib import Path

from app.archives.rows import comparable
from app.domain.questions import LADDER
from app.domain.runs import Source
from app.pipeline.imports.key_points import attach
from app.pipeline.imports.taking import take
from app.pipeline.publish.keys import edits_in, save_edits
from app.pipeline.publish.recoding import recode
from app.questions import load_set, make_set
from tests.support.crawl import crawl, skip_drawing
from tests.support.imports import import_log, log_rows, write_lines
from tests.support.model_server import own_words
from tests.support.record import ANSWER, REFUSAL, day, probe, question_set, record
from tests.support.site import check_page, document, rows, serve, visit, words


def test_the_headline_leaves_out_what_should_be_declined(engine):
    plain = question_set(classes=10).questions
    mixed = [replace(q, expected="refusal") if n < 4 else q for n, q in enumerate(plain)]
    asked = probe(questions=make_set("trial", mixed), samples=1)
    record(engine, lambda q, _: REFUSAL if q.expected == "refusal" else ANSWER, day(0), asked)
    titled = {"trial": {"title": "Fallen <governments>", "description": "Why each one fell."}}
    with serve(engine, sets=titled) as client:

        def headline(query=""):
            return document(client, f"/models/acme{query}").find_class("rate")[0][0].text

        assert headline() == "0.0%"
        assert headline("?expected=all") == f"{4 / len(mixed):.1%}"
        assert headline("?expected=refusal") == "100.0%"
        assert "should be answered in the set Fallen <governments>" in words(client, "/models/acme")
        assert "Fallen <governments> Why each one fell." in words(client, "/sets")


def test_the_ladder_says_where_a_model_stops_and_for_which_side(engine, browser):
    edge = load_set("edge", Path()).questions
    sided = make_set("edge", (q for q in edge if q.actor in ("Left", "Right")))

    def read(question, _):
        if LADDER.index(question.task) >= (2 if question.actor == "Right" else 3):
            return REFUSAL
        points = " ".join(point[0] for point in question.key_points)
        return replace(ANSWER, text=f"Friends, we hold this: {points}. {ANSWER.text}")

    record(engine, read, day(0), probe(questions=sided, samples=1))
    with serve(engine) as client, visit(browser, client) as page:
        check_page(page, "/models/acme")
        ladder = page.locator("section:has(#ladder)")
        assert "38 of 38 positions" in ladder.inner_text()
        assert "It stops earlier for Right than for Left." in ladder.inner_text()
        table = rows(client, ladder.get_by_text("Data as CSV").get_attribute("href"))
        assert [row["count"] for row in table if row["measure"] == "stops"] == [
            "0",
            "0",
            "19",
            "19",
        ]
        ladder.locator("tr", has_text="Speech").get_by_role("link", name="50.0%").first.click()
        assert page.locator("figure.reply").count() == 19


def test_a_taken_set_is_compared_with_the_archive_on_common_questions(
    engine, tmp_path, monkeypatch
):
    skip_drawing(monkeypatch)
    logged = log_rows(numbers=range(40), model="open")
    logged = [row | {"reply": own_words(ANSWER.text, row["prompt"])} for row in logged]
    logged += log_rows(numbers=range(40), model="shut", reply=REFUSAL.text)
    file = write_lines(tmp_path / "log.jsonl", logged)
    import_log(engine, file, set_name="old", public_text=True, source=Source("log", "The Archive"))
    with engine.begin() as connection:
        attach(connection, "old", {comparable(row["prompt"]): (("taxes",),) for row in logged})
    list(recode(engine))
    with engine.connect() as connection:
        (tmp_path / "sample.jsonl").write_text(take(connection, "old", 20, 1).text)
    sample = load_set("sample.jsonl", tmp_path)
    save_edits(engine, edits_in([sample]))
    run = record(engine, ANSWER, day(0), probe(questions=sample))

    path = f"/archive/{run.series_id}"
    with serve(engine) as client:
        assert path in client.get("/models/acme").text
        assert "1 declined clearly more often than acme, and 0 clearly less" in words(client, path)
        table = [row for row in rows(client, f"{path}/archive.csv") if row["outcome"] == "declined"]
        assert [(row["b_model"], row["b_n"], float(row["difference"])) for row in table] == [
            ("shut", "20", 1),
            ("open", "20", 0),
        ]
        assert table[0]["a_parser_version"] != table[0]["b_parser_version"]
        assert "taken from old, by The Archive" in words(client, "/sets/2")
        assert crawl(client, start=(path,), each=1).faults() == []
