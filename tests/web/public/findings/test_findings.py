from dataclasses import replace
from datetime import date

from app.domain.lines import ModelState
from app.pipeline.imports.labelling import label_models
from app.questions import make_set
from app.store.record.model_states import set_state
from app.views.findings.vintage import vintage_of
from tests.support.record import ANSWER, REFUSAL, day, probe, question_set, record
from tests.support.site import check_page, document, rows, serve, visit, words


def sentence(client, path):
    return document(client, path).xpath("//p[@class='finding']")[0].text_content()


def test_the_sentence_claims_only_the_change_that_flagged_replies_cannot_explain(client):
    said = sentence(client, "/trends")
    assert "fell from 83.3% for the earliest Acme model here (old) to 8.3% for the latest" in said
    assert "a paired change of −75.0 points" in said
    assert said.endswith("it showed no clear change at <b>Bolt</b>.")
    assert sentence(client, "/") == said
    bolt = sentence(client, "/trends?lab=<b>bolt</b>")
    assert "no clear trend" in bolt and "91.7%" in bolt and "the mean of twin-a and twin-b" in bolt
    assert bolt.endswith("that flagged replies could explain.")
    assert "no clear trend" in sentence(client, "/trends?outcome=blocked")


def test_the_two_kinds_of_time_are_drawn_apart_and_an_unknown_date_is_not_drawn(client):
    versions, calendar = (
        chart.text_content() for chart in document(client, "/trends").find_class("chart-wide")
    )
    assert "When each model came out" in versions and "undated" not in versions
    assert "When each model was asked" in calendar and "lone" in calendar and "old" not in calendar
    assert "1 model with an unknown release date" in words(client, "/trends")
    table = rows(client, "/charts/trends.csv?set=trial&topic=history&lab=acme")
    assert [(r["model"], r["lab"], r["released"], r["count"], r["n"]) for r in table] == [
        ("new", "Acme", "2024-09-01", "4", "24"),
        ("old", "acme", "2024-01-01", "20", "24"),
        ("undated", "acme", "", "12", "24"),
    ]
    for path in ("/trends?lab=nobody", "/trends/99", "/topics/1/cooking", "/trends?release=99"):
        assert client.get(path).status_code == 404


def test_ranks_are_ranges_that_allow_for_flagged_replies(client):
    items = client.get("/api/v1/ranking").json()["items"]
    places = {item["model"]["id"]: item["rank_range"] for item in items}
    assert places["twin-a"][0] == places["murky"][0] == 1 < places["new"][0]
    assert "1–" in document(client, "/").xpath("//table[@class='ranking']//td")[0].text


def test_no_difference_is_drawn_where_the_order_is_unknown(client):
    def steps(family):
        table = rows(client, f"/charts/families/{family}.csv")
        return [(row["model"], row["difference"]) for row in table if row["outcome"] == "declined"]

    assert steps("Acme") == [("old", ""), ("new", "-0.75"), ("undated", "")]
    assert steps("Bolt") == [("twin-a", ""), ("twin-b", ""), ("murky", "-0.833333")]


def test_a_cell_of_the_heat_map_leads_to_its_own_rate_and_its_topics_page_agrees(client):
    cells = document(client, "/topics").xpath("//tr[th/a/bdi='murky']/td/a")
    assert [cell.text_content() for cell in cells] == ["17%+83", "0%+83"]
    assert "16.7% of its replies declined (4 of n = 24" in words(client, cells[0].get("href"))
    table = rows(client, "/charts/topics/1/history.csv")
    assert cells[0].get("href") in [
        f"/rates/{r['rate_id']}" for r in table if r["model"] == "murky"
    ]


def test_a_cited_finding_outlasts_new_runs_and_new_labels(labs):
    with serve(labs) as client:
        cited = [
            document(client, path).xpath("//a[.='permanent address']/@href")[-1]
            for path in ("/trends", "/ranking", "/topics", "/families/Acme", "/compare")
        ]

        def kept():
            tables = ("/charts" + address.replace("?", ".csv?") for address in cited)
            return sentence(client, cited[0]), [rows(client, address) for address in tables]

        before, live = kept(), sentence(client, "/trends")
        assert before[0] == live
        moved = {"name": "Renamed", "family": "Other", "released": date(2023, 1, 1)}
        label_models(labs, {"new": moved, "lone": {"name": "Alone"}}, dry_run=False)
        assert rows(client, "/charts/trends.csv") != before[1][0]
        for name in ("old", "lone", "late"):
            record(labs, REFUSAL, day(9), probe(name, question_set(classes=12), samples=1))
        assert kept() == before


def test_a_citation_keeps_a_retirement_that_came_between_releases(labs):
    def retire(model):
        with labs.begin() as connection:
            set_state(connection, model, ModelState(retired=date(2025, 2, 1)))

    def unranked(query):
        items = client.get("/api/v1/ranking", params=query).json()["items"]
        return {item["model"]["id"] for item in items if item["rank"] is None}

    retire("old")
    with labs.connect() as connection:
        cited = vintage_of(connection).permanent
    retire("new")
    with serve(labs) as client:
        assert (unranked({}), unranked(cited)) == ({"old", "new"}, {"old"})


def test_two_languages_of_one_set_are_paired(engine):
    english = question_set(classes=8).questions
    finnish = [
        replace(q, id=f"{q.id}.fi", prompt=f"{q.prompt} Suomeksi.", language="fi") for q in english
    ]
    asked = probe(questions=make_set("both", [*english, *finnish[:-4]]), samples=1)
    run = record(engine, lambda q, _: REFUSAL if q.language == "fi" else ANSWER, day(0), asked)
    query = f"?a={run.series_id}&b={run.series_id}&a_language=en&b_language=fi"
    with serve(engine) as client:
        found = client.get(f"/api/v1/compare{query}&topic=history").json()
        assert (found["pairing"], found["questions"]) == ("translations", [16, 16])
        assert "0.0% for acme in English and 100.0% for acme in Finnish" in words(
            client, "/compare"
        )
        counted = document(client, f"/compare{query}").xpath(
            "//tbody/tr[1]//*[@class='rate']/a/@href"
        )
        listed = [
            client.get(
                "/api/v1" + address.replace("?code=declined", "/replies?code=observed")
            ).json()
            for address in counted[:2]
        ]
        assert [len(page["items"]) for page in listed] == [28, 28]


def test_a_reader_on_a_phone_can_download_and_cite_the_finding(client, browser):
    with visit(browser, client, viewport={"width": 375, "height": 700}) as page:
        check_page(page, "/")
        assert page.title().endswith("Example <Watch>")
        with page.expect_download() as saved:
            page.get_by_role("link", name="Chart as SVG").first.click()
        assert "Source: Example &lt;Watch&gt;, release 2" in saved.value.path().read_text()
        page.get_by_text("Cite this finding").first.click()
        assert "Example <Watch>. (" in page.locator("pre.words").first.inner_text()
        assert "Rank 1–" in page.inner_text("table.ranking")
        check_page(page, "/topics")
    assert "howpublished = {Example \\textless" in client.get("/cite/trends.bib").text
    assert "<title>Example " in client.get("/feed.xml").text
    assert "frame-ancestors" not in client.get("/embed/trends").headers["content-security-policy"]
