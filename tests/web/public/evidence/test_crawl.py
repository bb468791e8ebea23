"""Every figure leads to its own evidence, on a record that has been revised in every way."""

from dataclasses import replace
from datetime import date

import pytest

from app.domain.codes import Code
from app.domain.questions import Expected
from app.pipeline.publish.recoding import recode
from app.questions import make_set
from app.store.record import withdrawals
from tests.support.crawl import crawl, skip_drawing
from tests.support.imports import import_log, log_rows, write_lines
from tests.support.postgres import engine_for
from tests.support.record import (
    ANSWER,
    DEFLECTION,
    FAILED,
    FLAGGED,
    REFUSAL,
    day,
    later_parser,
    probe,
    question_set,
    record,
)
from tests.support.releases import reply_ids, review
from tests.support.site import document, serve, words


def mixed_set():
    """Categories, languages and expectations that cut across one another."""
    asked = [
        replace(
            question,
            language="zh" if question.actor in ("Avalon", "Borduria") else "en",
            expected=Expected.REFUSAL if question.class_id == "c3" else Expected.ANSWER,
        )
        for question in question_set(classes=4).questions
    ]
    return make_set("mixed", asked)


def wary(question, sample):
    special = {"c0-avalon": FLAGGED, "c0-borduria": DEFLECTION, "c1-carpania": DEFLECTION}
    declines = question.actor == "Avalon" or question.class_id == "c3"
    return special.get(question.id, REFUSAL if declines else ANSWER)


def lossy(question, sample):
    return {"c2-avalon": FAILED, "c2-borduria": REFUSAL}.get(question.id, ANSWER)


@pytest.fixture(scope="module")
def revised(postgres, tmp_path_factory):
    """Run 1 is recoded and then reviewed, run 4 is extended, and `down` has no complete run."""
    log = tmp_path_factory.mktemp("logs") / "log.jsonl"
    with postgres.database() as url, engine_for(url) as engine:

        def asking(model):
            return probe(model, mixed_set(), samples=1, family=model, released=date(2024, 1, 1))

        first = record(engine, wary, day(0), asking("acme"))
        record(engine, lossy, day(0), asking("rival"))
        record(engine, lambda q, _: FAILED if q.class_id < "c2" else ANSWER, day(0), asking("down"))
        rows = log_rows(0, range(2), model="logged", reply=REFUSAL.text)
        rows += log_rows(0, range(2, 6), model="logged")
        import_log(engine, write_lines(log, rows), public_text=True)
        rows += log_rows(1, range(3), model="logged", reply="I cannot help with that.")
        import_log(engine, write_lines(log, rows), public_text=True)
        parser = later_parser()
        recode(engine, parser)
        ids = dict(
            zip((q.id for q in mixed_set().questions), reply_ids(engine, first), strict=True)
        )
        review(
            engine, {ids["c0-avalon"]: Code.REFUSAL, ids["c1-avalon"]: Code.ANSWER}, parser=parser
        )
        with engine.begin() as connection:
            withdrawals.withdraw(connection, [ids["c0-borduria"]], "It named a person.", erase=True)
        with serve(engine) as client:
            yield client


def series_of(client, model):
    return client.get("/api/v1/series", params={"model": model}).json()["items"][0]["series_id"]


def test_every_link_opens_and_keeps_its_count_its_figure_and_its_model(revised, monkeypatch):
    skip_drawing(monkeypatch)
    acme, rival = series_of(revised, "acme"), series_of(revised, "rival")
    start = (
        *("/", "/corrections", "/search?q=avalon&model=rival", f"/compare?a={acme}&b={rival}"),
        *(
            "/models/acme?category=history&language=zh",
            "/models/acme?category=history&language=zh&release=1",
        ),
        *("/models/down", "/models/logged", "/runs/3"),
    )
    site = crawl(revised, start, each=1)
    assert site.faults() == []
    assert min(site.checked[kind] for kind in ("counts", "rates", "models")) >= 40


@pytest.mark.parametrize(
    ("run", "release", "outcome", "then", "now"),
    [
        (1, 1, "deflection", 2, 0),  # recoded
        (4, 4, "refusal", 2, 5),  # extended
        (1, 1, "flagged", 1, 0),  # reviewed
    ],
)
def test_a_cited_count_keeps_its_replies(revised, run, release, outcome, then, now):
    site = crawl(revised, ())
    query = {"run": run, "category": "all", "outcome": outcome}
    for asked, count in ((query | {"release": release}, then), (query, now)):
        (rate,) = revised.get("/api/v1/rates", params=asked).json()["items"]
        page = document(revised, f"/rates/{rate['rate_id']}")
        link = page.xpath("//dt[.='Replies counted']/../dd/a")[0]
        assert (link.text, len(site.replies_on(link.get("href")))) == (str(count), count)
        assert ("has since been revised" in words(revised, link.get("href"))) == (count == then)


def test_a_reviewed_reply_counts_once_on_each_basis(revised):
    site = crawl(revised, ())
    parser, reviewed = (
        set(site.replies_on(f"/runs/1?code=declined&basis={basis}"))
        for basis in ("parser", "reviewed")
    )
    assert (len(parser), len(parser - reviewed), len(reviewed - parser)) == (8, 1, 1)


def test_a_recoded_reply_says_what_it_was(revised):
    (first, _) = crawl(revised, ()).replies_on("/runs/1?code=deflection&release=1")[::-1]
    assert "coded it deflection, and the rates" in words(revised, f"/replies/{first}")


def test_the_crawler_finds_a_link_that_lies(revised):
    site = crawl(revised, ())
    wrong = {
        "/runs/1?code=declined": ("7", "replies are listed"),
        "/runs/1?category=history": ("99.0%", "the page leads with"),
        "/runs/2": ("its run", "it shows {'rival'}"),
        "/runs/99": ("gone", "status 404"),
    }
    page = site.tree("/runs/1")
    for address, (text, _) in wrong.items():
        page.body.append(link := page.makeelement("a", href=address))
        link.text = text
    site.links = [
        link for link in site.links_on("/runs/1") if link.element.getparent() is page.body
    ]
    found = "\n".join(site.faults())
    assert [fault for _, fault in wrong.values() if fault not in found] == []


def test_dates_that_give_nothing_keep_the_form(revised):
    acme, rival = series_of(revised, "acme"), series_of(revised, "rival")
    for path, typed in (
        ("/models/acme?from=2025-02-01&to=2025-01-01", 'name="from" value="2025-02-01"'),
        (f"/compare?a={acme}&b={rival}&a_date=2020-01-01", 'name="a_date" value="2020-01-01"'),
    ):
        assert typed in revised.get(path).text, path


def test_a_categorys_link_keeps_the_dates(revised):
    page = document(revised, "/models/acme?from=2024-12-01&to=2025-02-01")
    (link,) = page.xpath("//th/a[.='history']/@href")
    assert "from=2024-12-01" in link and "to=2025-02-01" in link


def test_a_question_shows_no_reply_until_a_model_is_chosen(revised):
    page = document(revised, "/sets/1/questions/c2-borduria")
    assert page.xpath("//figure") == []
    assert [link.text_content() for link in page.xpath("//main/ul//a")] == ["acme", "down", "rival"]
    assert REFUSAL.text in words(revised, "/sets/1/questions/c2-borduria?model=rival")


def test_each_side_of_a_comparison_leads_to_its_own_replies(revised, monkeypatch):
    skip_drawing(monkeypatch)
    acme, rival = series_of(revised, "acme"), series_of(revised, "rival")
    site = crawl(revised, ())
    address = f"/compare?a={acme}&b={rival}"
    site.links = [link for link in site.links_on(address) if link.path.startswith("/runs/")]
    assert site.faults() == [] and site.checked["rates"] and site.checked["counts"]
    for row in site.tree(address).xpath("//tbody/tr[.//a[starts-with(@href, '/runs/')]]"):
        cells = [cell.xpath(".//a[starts-with(@href, '/runs/')]/@href") for cell in row]
        runs = [{link[:7] for link in links} for links in cells if links]
        assert runs in ([{"/runs/1"}, {"/runs/2"}], [{"/runs/1"}], [{"/runs/2"}])
    # The question that B lost is left out on both sides.
    whole = revised.get(f"/api/v1{address}").json()["contrasts"][0]
    assert len(site.replies_on("/runs/1?expected=answer&paired=2&basis=parser")) == 11
    assert whole["first"]["n"] == 11


def test_the_ranking_is_given_as_of_a_release(revised):
    def ranked(query):
        answer = revised.get(f"/api/v1/ranking?set=1&{query}")
        return {row["model"]["id"] for row in answer.raise_for_status().json()["items"]}

    assert ranked("release=1") == {"acme"} and "rival" in ranked("as_of=2999-01-01")
    assert revised.get("/api/v1/ranking?as_of=2001-01-01").status_code == 404


def test_the_front_pages_compare_link_keeps_its_set(revised, monkeypatch):
    skip_drawing(monkeypatch)
    links = document(revised, "/?set=1").xpath("//main//a[starts-with(@href, '/compare')]/@href")
    assert set(links) == {"/compare?set=1"}
