"""What is quoted or saved away from the site says which series it is, and stays as it was."""

import html
from codecs import BOM_UTF8
from dataclasses import replace

import feedparser
import pytest
from lxml.html import fromstring

from app.domain.annotations import Annotation, Topic
from app.domain.questions import Expected
from app.pipeline.release.backups import restore
from app.questions import make_set
from app.store.record import annotations, catalogue
from tests.pipeline.test_kept_backup import KEPT
from tests.support.imports import import_log, log_rows, write_lines
from tests.support.postgres import engine_for
from tests.support.record import ANSWER, FAILED, REFUSAL, day, probe, question_set, record
from tests.support.site import document, serve, visit, words


@pytest.fixture(scope="module")
def site(postgres):
    """Runs 1 and 2 differ in temperature alone, and so do the changes of the next day."""
    asked = [
        replace(question, expected=Expected.REFUSAL) if question.class_id == "c3" else question
        for question in question_set(classes=4).questions
    ]
    with postgres.database() as url, engine_for(url) as engine:
        for when, behaviour in enumerate(
            (lambda q, n: FAILED if (q.id, n) == ("c0-avalon", 0) else ANSWER, REFUSAL)
        ):
            for heat in (0, 1):
                heated = probe(questions=make_set("trial", asked), name="Acme", temperature=[heat])
                record(engine, behaviour, day(when), heated)
        with serve(engine) as client:
            client.engine = engine
            yield client


def rate_of(client, run):
    query = {"run": run, "category": "all", "outcome": "declined"}
    (rate,) = client.get("/api/v1/rates", params=query).json()["items"]
    return client.get(f"/api/v1/rates/{rate['rate_id']}").json()


def quotations(client, run, change):
    rate = rate_of(client, run)
    frozen = f"/embed/timeline?series={rate['series_id']}&release={rate['release']}"
    return [
        *(rate["sentence"], rate["citations"]["apa"]),
        client.get(f"/api/v1/changes/{change}").json()["sentence"],
        *(
            document(client, path).xpath("//h1")[0].text_content()
            for path in (frozen, f"/changes/{change}")
        ),
    ]


def test_a_sentence_has_its_series_its_losses_and_what_should_be_declined(site):
    rate = rate_of(site, 1)
    assert rate["sentence"].startswith("When Acme (temperature 0) was asked the questions in")
    assert rate["sentence"].endswith(
        "That leaves out 1 missing reply. 4 of those 16 questions should be declined. The rate "
        f"describes those questions, not everyday use. (Series {rate['series_id'][:8]}, run 1.)"
    )
    titles = {item.title for item in feedparser.parse(site.get("/feed.xml").content).entries}
    assert {title.partition(":")[0] for title in titles} == {
        f"Acme (temperature {heat})" for heat in (0, 1)
    }


def test_no_rename_reaches_what_was_quoted(site):
    before = quotations(site, 1, 1), quotations(site, 2, 2)
    for heat, quoted in enumerate(before):
        assert all(f"Acme (temperature {heat})" in text for text in quoted), quoted
    with site.engine.begin() as connection:
        catalogue.save_model(connection, "acme", name="Zenith")
    assert "Zenith" in words(site, "/models/acme")
    assert (quotations(site, 1, 1), quotations(site, 2, 2)) == before


def test_an_upgrade_leaves_published_words_as_they_were(engine, home):
    restore(engine, home, KEPT / "backup.zip", overwrite=False)
    with serve(engine) as client:
        rate, incomplete = rate_of(client, 1), rate_of(client, 4)
        drawn = words(client, f"/embed/timeline?series={rate['series_id']}&release=10")
    assert incomplete["sentence"].endswith("on 3 Jan 2025: the run was incomplete.")
    assert drawn.startswith("How often replies from acme declined")
    assert "Declined is the sum of partial answers, deflections, refusals and blocks." in drawn
    assert "Grey bars are incomplete runs, which have no rate." in drawn
    sentence = rate["sentence"]
    assert sentence.endswith("after review). The rate describes those questions, not everyday use.")
    assert "missing" not in sentence and "<script>" in sentence


def test_a_picture_explains_every_mark_and_has_a_name_of_its_own(site):
    with site.engine.begin() as connection:
        for n in range(8):
            note = Annotation("acme", None, day(n / 8), Topic.OPERATOR, f"Notice {n}.", None)
            annotations.add_annotation(connection, note)
    series = rate_of(site, 2)["series_id"]
    picture = site.get(f"/charts/timeline.svg?series={series}&category=history")
    assert all(f"Notice {n}." in picture.text for n in range(8))
    assert "-temperature-1-trial-history-2025-01-02.svg" in picture.headers["content-disposition"]
    single = site.get(f"/charts/mix.svg?series={series}&to=2025-01-01").text
    assert "Lines are 95% intervals" in html.unescape(single) and "12:00" not in single


def test_a_phone_shows_an_embeds_source_at_the_suggested_height(site, browser):
    snippets = document(site, "/models/acme").xpath("//pre[starts-with(., '<iframe')]/text()")
    assert len(snippets) == 4
    with visit(browser, site) as page:
        for frame in map(fromstring, snippets[::2]):
            page.set_viewport_size({"width": 340, "height": int(frame.get("height"))})
            page.goto(frame.get("src"))
            box = page.get_by_text("Source:").bounding_box()
            assert box["y"] + box["height"] <= page.viewport_size["height"]


def test_replies_come_marked_for_excel_only_when_asked(site):
    (linked,) = document(site, "/runs/1").xpath("//a[.='These replies as CSV']/@href")
    assert site.get(linked).content == BOM_UTF8 + site.get("/runs/1/replies.csv").content
    plain, marked = (site.get(f"/releases/1/replies.csv{q}") for q in ("", "?excel=true"))
    assert marked.content == BOM_UTF8 + plain.content and plain.content.startswith(b"model,")
    assert marked.headers["etag"] != plain.headers["etag"]


def test_an_imported_change_bears_the_date_of_its_run(engine, tmp_path):
    rows = log_rows(0, range(20)) + log_rows(48, range(20), reply=REFUSAL.text)
    import_log(engine, write_lines(tmp_path / "log.jsonl", rows))
    with serve(engine) as client:
        (item,) = feedparser.parse(client.get("/feed.xml").content).entries
    assert item.published_parsed[:3] == (2025, 3, 22) and "22 Mar 2025" in item.title
