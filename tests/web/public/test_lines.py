"""One model through an edit, a rename, a new version and retirement, as readers see it."""

import feedparser
import pytest
from playwright.sync_api import expect

from tests.support.lines import EDITED, configure, renamed, served, wary
from tests.support.postgres import engine_for
from tests.support.record import ANSWER, REFUSAL, day, probe, record
from tests.support.site import check_page, document, rows, serve, visit, words

OLD, NEW = served(wary, served_model="acme-0101"), served(wary, served_model="acme-0105")


def jumpy(question, _):
    refuses = question.category == "history" or question.class_id == "c6"
    return REFUSAL if refuses else ANSWER


@pytest.fixture(scope="module")
def life(postgres):
    """Also what was frozen before the edit, and the ranking while the models' versions differed."""
    with postgres.database() as url, engine_for(url) as engine, serve(engine) as client:
        gateway = probe("gateway", samples=4)
        series = record(engine, OLD, day(0)).series_id
        record(engine, OLD, day(1))
        frozen = [
            *(f"/charts/timeline.{kind}?series={series}&release=2" for kind in ("csv", "svg")),
            *("/releases/2/rates.csv", "/releases/2/rates.csv?model=acme"),
            "/api/v1/rates?release=2&model=acme",
        ]
        before = {path: client.get(path).raise_for_status().content for path in frozen}
        for number, (host, behaviour) in enumerate((("Calm", wary), ("Firm", lambda *_: REFUSAL))):
            record(engine, served(behaviour, host=host), day(number), gateway)
        record(engine, OLD, day(2), probe(questions=EDITED))
        ranking = client.get("/api/v1/ranking").json(), document(client, "/")
        configure(engine, nova := renamed("nova", EDITED), gateway)
        record(engine, OLD, day(3), nova)
        record(engine, NEW, day(4), nova)
        record(engine, served(jumpy, host="Calm"), day(9), probe("gateway", EDITED, samples=4))
        configure(engine, renamed("nova", EDITED, retired=day(5).date()), gateway)
        yield client, series, before, ranking


def test_one_timeline_runs_through_it_all(life, browser):
    with visit(browser, life[0]) as page:
        check_page(page, "/")
        row = page.locator(".ranking tbody tr").last
        expect(row).to_contain_text("retired 6 Jan 2025")
        expect(row.locator("td").first).to_be_empty()
        row.get_by_role("link", name="nova", exact=True).click()
        check_page(page)
        expect(page.locator(".notice")).to_contain_text("Retired on 6 Jan 2025")
        events = page.locator(".events li")
        expect(events).to_contain_text(
            ["carry over: 23 of 28", "acme-0105, after acme-0101", "Retired", "from acme to nova"]
        )
        lines = page.locator(".chart").first.locator(".mark-line path")
        # Each outcome's line joins all five runs.
        assert set(
            lines.evaluate_all("all => all.map(p => p.getAttribute('d').split('L').length)")
        ) == {5}
        # The harder class lifts the published rate, but not the line.
        expect(page.locator(".figures dd").first).to_contain_text("28.6%")
        drawn = page.locator("table.runs tbody tr td:nth-child(2) a")
        expect(drawn).to_have_text(["17.4%"] * 5)
        drawn.last.click()
        expect(page.locator("main")).to_contain_text("46 replies observed")
        expect(page.locator("main")).to_contain_text("17.4%")
        page.goto("/models/acme")
        expect(page.locator("h1")).to_have_text("nova")
        expect(events).to_have_count(4)
        check_page(page, "/models/gateway")


def test_what_was_frozen_and_the_old_addresses_still_hold(life):
    client, series, before, _ = life
    assert {path: client.get(path).content for path in before} == before
    assert [model["id"] for model in client.get("/api/v1/models").json()["items"]] == [
        *("gateway", "nova")
    ]
    for path, key in (("rates?model=", "items"), ("series?model=", "items"), ("models/", "series")):
        old, new = (client.get(f"/api/v1/{path}{name}").json()[key] for name in ("acme", "nova"))
        assert old and old == new

    def declined(query):
        table = rows(client, f"/charts/timeline.csv?series={series}{query}")
        return [(row["n"], bool(row["rate_id"])) for row in table if row["outcome"] == "declined"]

    assert declined("") == [("46", False)] * 5
    assert declined("&questions=all") == [("48", True)] * 2
    assert declined("&from=2025-01-03") == [("56", True)] * 3


def test_the_ranking_keeps_every_model_on_their_common_questions(life):
    client, _, _, (ranking, page) = life
    figures = [(i["rank"], i["model"]["id"], i["run"]["parser"]["n"]) for i in ranking["items"]]
    assert figures == [(1, "gateway", 92), (2, "acme", 46)]
    assert "the 23 questions that all were asked alike" in " ".join(page.text_content().split())
    (address,) = page.xpath("//table[contains(@class, 'ranking')]//a[.='17.4%']/@href")[:1]
    assert "46 replies observed" in words(client, address)
    assert client.get("/runs/1?shared=1,99").status_code == 404


def test_a_questions_history_runs_on_too(life):
    def runs(path):
        return len(document(life[0], path).xpath("//main//tbody/tr"))

    (edited,) = {s["set_id"] for s in life[0].get("/api/v1/models/nova").json()["series"][:2]}
    assert runs(f"/sets/{edited}/questions/new-c0-avalon?model=acme") == 5
    assert runs(f"/sets/{edited}/questions/new-c1-avalon?model=nova") == 3


def test_the_new_version_is_in_the_feed_though_no_rate_moved(life):
    (item,) = feedparser.parse(life[0].get("/feed.xml?model=acme").content).entries
    assert item.title == "nova: another version is being served, first seen on 5 Jan 2025"
    assert "28.6% of replies declined on 4 Jan 2025 and 28.6% on 5 Jan 2025" in item.summary
    assert item.title in words(life[0], "/changes")


def test_hosts_are_named_with_their_mix_and_their_gap(life):
    said = words(life[0], "/models/gateway")
    assert "The host makes a difference: on the same 23 questions, Firm declined 100.0%" in said
    assert "Calm 68.9%" in said and "Firm 31.1%" in said


def test_a_change_in_one_category_is_told_and_marked_there_alone(life):
    client = life[0]
    said = words(client, "/changes/1")
    assert "gateway: refusals on history questions rose from 33.3% to 100.0%" in said
    assert "as served by Calm" in said and "8 questions flipped and stayed flipped" in said
    pairs = document(client, "/changes/1").xpath("//article[@class='flip']")
    assert pairs and all("Before, 1 Jan 2025" in pair.text_content() for pair in pairs)
    assert "1 Jan 2025 to 10 Jan 2025" in words(client, "/changes")
    for category, marked in (("history", True), ("politics", False)):
        assert ("rose" in words(client, f"/models/gateway?category={category}")) == marked
