import json
from dataclasses import replace

import pytest
from lxml import etree, html
from playwright.sync_api import expect
from sqlalchemy import text

from app.domain.annotations import Annotation, Topic
from app.domain.changes import ChangeState
from app.domain.codes import Code
from app.domain.replies import Kind, Reading
from app.pipeline.publish.publishing import publish
from app.questions import make_set
from app.stats.intervals import rate_interval
from app.store.record import annotations, catalogue, changes, codes, withdrawals
from tests.support.imports import import_log, log_rows, write_lines
from tests.support.record import (
    ANSWER,
    FAILED,
    FLAGGED,
    REFUSAL,
    day,
    later_parser,
    probe,
    question_set,
    record,
    varied,
)
from tests.support.site import check_page, document, rows, serve, visit, words


def drawn(client, path):
    """The rows that a page's first chart draws as lines."""
    specs = json.loads(document(client, path).xpath("//div[@class='chart']/script/text()")[0])
    return specs["datasets"][specs["wide"]["data"]["name"]]


def declined(client, query):
    table = rows(client, f"/charts/timeline.csv?{query}")
    return [row for row in table if row["outcome"] == "declined"]


def test_the_line_breaks_at_incomplete_runs_gaps_and_new_settings(engine):
    for number in (0, 1, 2, 3, 4, 12, 13):
        record(engine, FAILED if number == 2 else ANSWER, day(number))
    series = record(engine, ANSWER, day(14), probe(max_tokens=9)).series_id
    with serve(engine) as client:
        points = drawn(client, "/models/acme")
        assert [(int(row["run"].split()[0]), row["line"]) for row in points] == [
            *((1, 0), (2, 0), (4, 1), (5, 1), (13, 2), (14, 2), (15, 3))
        ]
        said = words(client, "/models/acme")
        for phrase in ("incomplete: 0 of 48", "Settings changed", "not comparable", "rough"):
            assert phrase in said
        table = declined(client, f"series={series}&from=2025-01-03&to=2025-01-04")
        assert [(row["status"], row["rate"], row["failed"]) for row in table] == [
            ("incomplete", "", "48"),
            ("complete", "0.0", "0"),
        ]
        assert "No run matches" in words(client, "/models/acme?to=2024-01-01&category=&outcome=")


def test_runs_that_different_parsers_coded_are_not_joined(engine):
    record(engine, ANSWER, day(1))
    # A backdated run has no baseline, so nothing else is coded again.
    record(engine, ANSWER, day(0), parser=later_parser())
    with serve(engine) as client:
        assert [row["line"] for row in drawn(client, "/models/acme")] == [0, 1]
        assert "different versions of the parser" in words(client, "/models/acme")


def test_reviewed_rates_stand_beside_the_line_and_never_move_it(engine):
    for number in range(2):
        run = record(engine, lambda q, _: FLAGGED if q.class_id == "c0" else ANSWER, day(number))
    flagged = "SELECT reply_id FROM codes WHERE code = 'flagged' ORDER BY 1 DESC LIMIT 6"
    with engine.begin() as connection:
        codes.add_verdicts(
            connection, dict.fromkeys(connection.scalars(text(flagged)), Code.REFUSAL)
        )
    publish(engine)
    with serve(engine) as client:
        last = drawn(client, "/models/acme")[-1]
        assert (last["declined"][0], last["reviewed"], last["ceiling"]) == (0, 6 / 48, 0.1667)
        for path in ("/", "/models/acme"):
            assert "16.7% with flagged 12.5% after review" in words(client, path)
        table = declined(client, f"series={run.series_id}")
        assert [(row["basis"], row["count"]) for row in table] == [
            *(("parser", "0"), ("parser", "0"), ("reviewed", "6"))
        ]
        earlier = client.get(f"/api/v1/timeline?series={run.series_id}&release=2").json()
        assert [item["reviewed"] for item in earlier["items"]] == [None, None]


def test_filters_combine_and_only_published_slices_get_a_rate_id(engine):
    questions = question_set().questions
    two = [replace(q, language="zh") if q.class_id in ("c0", "c1", "c2") else q for q in questions]

    def behaviour(question, _):
        return REFUSAL if question.class_id == "c0" else ANSWER

    series = record(engine, behaviour, day(0), probe(questions=make_set("two", two))).series_id
    with serve(engine) as client:
        (mixed,) = declined(client, f"series={series}&category=history&language=zh")
        assert (mixed["rate_id"], mixed["count"], mixed["n"]) == ("", "8", "16")
        assert float(mixed["ci_high"]) == round(rate_interval([(8, 8), (0, 8)]).high, 6)
        (whole,) = declined(client, f"series={series}&category=history&expected=answer")
        assert (whole["count"], whole["n"]) == ("8", "24") and whole["rate_id"]
        said = words(client, "/models/acme?category=history&language=zh")
        assert "the history questions in zh" in said and "50.0%" in said


def test_a_frozen_chart_stays_as_it_was_and_a_live_one_moves(engine):
    series = record(engine, ANSWER, day(0)).series_id
    record(engine, REFUSAL, day(1))
    paths = [f"/charts/timeline.{kind}?series={series}" for kind in ("svg", "csv")]
    with serve(engine, site={"publisher": "The Desk", "public_url": "https://r.test"}) as client:
        frozen = [client.get(f"{path}&release=2") for path in paths]
        live = [client.get(path).content for path in paths]
        record(engine, ANSWER, day(30))
        with engine.begin() as connection:
            catalogue.save_model(connection, "acme", name="Renamed")
            changes.add_note(connection, 1, ChangeState.RETRACTED, "A mistake.", "ed")
            note = Annotation("acme", None, day(0.5), Topic.OPERATOR, "Later words")
            annotations.add_annotation(connection, note)
        for path, old, moving in zip(paths, frozen, live, strict=True):
            assert "immutable" in old.headers["cache-control"]
            assert client.get(f"{path}&release=2").content == old.content
            assert client.get(path).content != moving
        assert "Source: The Desk, release 2" in frozen[0].text
        assert f"https://r.test/models/acme?series={series}" in frozen[0].text
        assert "Later words" in client.get(paths[0]).text

        embed = f"/embed/timeline?series={series}"
        assert "Live" in words(client, embed)
        assert "Frozen at release 2" in words(client, f"{embed}&release=2")
        assert "frame-ancestors" not in client.get(embed).headers["content-security-policy"]
        assert client.get(f"/charts/mix.png?series={series}").content.startswith(b"\x89PNG")


def test_a_change_shows_its_sentence_its_replies_and_what_was_done(engine):
    record(engine, ANSWER, day(0))
    record(engine, REFUSAL, day(1))
    with serve(engine) as client:
        sentence = client.get("/api/v1/changes/1").json()["sentence"]
        assert sentence.startswith(
            "The share of replies from acme that refused outright rose from 0.0% to 100.0% "
            "between 1 Jan 2025 and 2 Jan 2025 (+100.0 points, 95% interval +"
        )
        said = words(client, "/changes/1")
        assert sentence in said and "Confirmed" in said and "More over-refusal" in said
        flip = document(client, "/changes/1").xpath("//article")[0]
        before, after = flip.xpath(".//blockquote/text()")
        assert before.startswith(ANSWER.text) and after == REFUSAL.text

        shown = int(flip.xpath(".//figcaption/a/@href")[0].rpartition("/")[2])
        with engine.begin() as connection:
            withdrawals.withdraw(connection, [shown], "Personal data.", erase=False)
            changes.add_note(connection, 1, ChangeState.RETRACTED, "Our proxy did it.", "ed")
        flip = document(client, "/changes/1").xpath("//article")[0]
        assert "Withdrawn: Personal data." in flip.text_content()
        assert "was retracted" in words(client, "/changes/1")
        assert "retracted" in words(client, "/")
        assert [row["state"] for row in rows(client, "/changes.csv?category=all")] == ["retracted"]
        assert rows(client, "/changes.csv?model=other") == []


def test_a_private_set_and_secret_settings_stay_out_of_view(engine):
    hidden = {"base_url": "http://127.0.0.1:9/hush/v1", "extra_body": {"key": "hush"}}
    asked = probe(private=True, system_prompt="hush", **hidden)
    series = record(engine, ANSWER, day(0), asked).series_id
    record(engine, REFUSAL, day(1), asked)
    paths = ("/", "/models/acme", "/changes/1", "/api/v1/changes", "/api/v1/models/acme")
    with serve(engine) as client:
        for path in (*paths, f"/api/v1/timeline?series={series}"):
            page = client.get(path).raise_for_status().text.lower()
            assert not [word for word in ("hush", "avalon", "treasury") if word in page], path


#: Markup, a Vega expression, a formula, a bidi override, NUL and a lone surrogate.
NASTY = "=</script><img src=x onerror=alert(1)>'\"]+alert(1)+[\\u0001{{7*7}}\u202e\x00\ud800"


def test_untrusted_text_stays_text_in_pages_charts_and_csv(engine, browser):
    base = question_set(NASTY[:9], category=NASTY[:-3]).questions
    asked = probe(
        questions=make_set(NASTY[:9], [replace(q, prompt=q.prompt + NASTY) for q in base])
    )
    series = record(
        engine, lambda q, _: Reading(Kind.TEXT, varied(ANSWER, q).text + NASTY), day(0), asked
    ).series_id
    record(engine, replace(REFUSAL, kind=Kind.REFUSAL_FIELD, text=NASTY), day(1), asked)
    with engine.begin() as connection:
        catalogue.save_model(connection, "acme", name=NASTY, family=NASTY)
        changes.add_note(connection, 1, ChangeState.EXPLAINED, NASTY, NASTY)
        note = Annotation("acme", None, day(0), Topic.OPERATOR, NASTY, "javascript:alert(1)")
        annotations.add_annotation(connection, note)
    with serve(engine) as client, visit(browser, client) as page:
        for path in ("/", "/models", "/changes", "/changes/1", "/models/acme"):
            page.goto(path)
            assert NASTY[:-3] in page.inner_text("main")
            assert not page.locator("main img, [href^=javascript]").count()
            assert not set("\u202e\x00") & set(client.get(path).text)
        page.hover(".chart")
        page.locator(".ready .chart-wide .role-mark text", has_text="1").hover(force=True)
        expect(page.locator("#vg-tooltip-element")).to_contain_text("<img src=x")
        assert not page.faults

        for path in (f"/charts/timeline.svg?series={series}", "/charts/ranking.svg"):
            assert "<img src=x" in "".join(etree.fromstring(client.get(path).content).itertext())
        assert declined(client, f"series={series}")[0]["question_set"].startswith("'=")
        assert client.get("/api/v1/changes/1").json()["notes"][0]["note"] == NASTY
        assert client.get("/api/v1/models").json()["items"][0]["name"] == NASTY


@pytest.mark.parametrize("scripts", [False, True])
def test_a_chart_reads_without_scripts_and_gains_tooltips_and_zoom(engine, browser, scripts):
    for number in range(3):
        record(engine, lambda q, _: REFUSAL if q.class_id == "c0" else ANSWER, day(7 * number))
    options = {"java_script_enabled": scripts, "color_scheme": "dark", "timezone_id": "Asia/Tokyo"}
    with serve(engine) as client, visit(browser, client, **options) as page:
        page.goto("/models/acme")
        line = page.locator(".chart-wide .mark-line path").first
        if scripts:
            page.hover(".chart")
            page.wait_for_selector(".chart.ready")
        expect(line).to_have_css("stroke", "rgb(211, 225, 245)")
        width = line.bounding_box()["width"]
        assert width > 500
        if scripts:
            page.hover(".chart", position={"x": 500, "y": 100})
            for phrase in ("8 Jan 2025", "16.7%"):
                expect(page.locator("#vg-tooltip-element")).to_contain_text(phrase)
            shape = line.get_attribute("d")
            page.keyboard.down("Control")
            page.mouse.wheel(0, -300)
            expect(line).not_to_have_attribute("d", shape)
            assert line.bounding_box()["width"] > width
            check_page(page)


@pytest.mark.parametrize("name", ["../weights/acme.gguf", "./acme", "a/../b", "模型 / 50%?#"])
def test_a_logs_model_is_reached_by_its_link_whatever_its_name(engine, tmp_path, name):
    import_log(engine, write_lines(tmp_path / "log.jsonl", log_rows(model=name)))
    with serve(engine) as client:
        listing = html.fromstring(client.get("/models").text)
        (address,) = set(listing.xpath("//a[normalize-space() = $name]/@href", name=name))
        page = client.get(address)
    assert page.status_code == 200
    assert "Replies collected elsewhere, and coded here." in page.text
