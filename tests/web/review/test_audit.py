import re
from dataclasses import replace
from hashlib import sha256

import pytest

from app.domain.codes import VERDICTS, Code
from app.domain.questions import Expected
from app.pipeline.publish.publishing import publish
from app.pipeline.release.backups import restore
from app.pipeline.review import auditing
from app.store.record.catalogue import get_series
from tests.pipeline.test_kept_backup import KEPT
from tests.support.audits import judge, mixed, published, start, verdict_on
from tests.support.crawl import crawl, skip_drawing
from tests.support.reading import public_replies
from tests.support.record import ANSWER, day, probe, question_set, record
from tests.support.review import FLAGS_ONLY, Desk, hire, send, sign_in
from tests.support.site import check_page, document, rows, serve, visit, words
from tests.web.review.test_browser import enter, press

TWENTY = probe(questions=question_set(classes=5), samples=1)


def follow(page, role, name):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.press("Enter")


def test_one_model_is_audited_by_keyboard_up_to_a_citation_that_matches_a_count(engine, browser):
    hire(engine)
    for model, behaviour in (("able", ANSWER), ("zenith", mixed)):
        record(engine, behaviour, day(0), probe(model, question_set(classes=2), samples=1))
    with serve(engine, review=FLAGS_ONLY) as client, visit(browser, client) as page:
        enter(page)
        follow(page, "link", "Audits")
        page.get_by_role("combobox", name="Model").press("z")
        page.keyboard.press("Tab")
        press(page, "Enter")
        assert "no rate before 8 more reviews" in page.locator("main").inner_text()
        check_page(page)
        follow(page, "link", "Open the queue")

        given = []
        while page.locator("blockquote").count():
            assert "zenith" not in page.content()
            given.append(verdict_on(page.locator("blockquote").inner_text().strip()))
            page.keyboard.press(str(VERDICTS.index(given[-1]) + 1))
            press(page, "Enter")
        declined = sum(code is not Code.ANSWER for code in given)
        assert (declined, len(given)) == (5, 8)

        follow(page, "link", "Audits")
        assert "reviews can take off 0.0 more" in page.locator("main").inner_text()
        follow(page, "button", "Publish now")
        follow(page, "link", "Audits")
        follow(page, "link", "Its corrected rate")
        assert page.locator("h1").inner_text().startswith("62.5% of replies from zenith")
        assert "62.5% of its replies" in page.locator("#sentence").inner_text()
        assert "The parser alone gave 25.0%" in page.locator("#sentence").inner_text()
        assert page.locator("#apa").inner_text().endswith(page.url)
        check_page(page)


def test_every_page_gives_the_same_figure_and_its_citation_never_changes(engine, monkeypatch):
    skip_drawing(monkeypatch)
    questions = TWENTY.question_set
    some = tuple(
        replace(question, expected=Expected.REFUSAL) if question.actor == "Avalon" else question
        for question in questions.questions
    )
    asked = probe(questions=replace(questions, questions=some), samples=1)
    run = record(engine, mixed, day(0), asked)
    path, model = f"/audit/{run.series_id}", "/models/acme?expected=answer"
    desk = Desk(engine)
    with serve(engine) as client:
        assert "needs 17 more reviews" in words(client, path)
        assert client.get("/audit/unknown").status_code == 404
        assert client.get("/audit/rates/1-declined").status_code == 404

    desk.work(judge, most=1)
    start(engine, run)
    publish(engine)
    with serve(engine) as client:
        for page in (path, model, "/audit"):
            assert "16 more reviews" in words(client, page)
        found = client.get(f"/api/v1{path}").json()
        assert (found["needed"], found["rates"], found["error"]) == (16, [], None)
        assert "corrected" not in words(client, "/ranking")
        said = words(client, model)
        assert said.count("33.3% with flagged") >= 2 and "26.7% with flagged" not in said

    desk.work(judge)
    publish(engine)
    figure = published(engine, run).standing.headline
    frozen = (f"{figure.path}/citation.bib", f"{figure.path}/sample.csv")
    with serve(engine, site={"public_url": "https://example.org"}) as client:
        plain = document(client, "/ranking").xpath("//a[starts-with(@href, '/rates/')]/@href")[0]
        for page in ("/", "/ranking", model, plain, path, "/audit"):
            links = document(client, page).xpath("//a[@href=$path]", path=figure.path)
            assert {link.text for link in links} == {"26.7%"}, page
        assert "after review" not in words(client, "/ranking")
        (ranked,) = client.get("/api/v1/ranking").json()["items"]
        rates = client.get(f"/api/v1{path}").json()["rates"]
        assert ranked["corrected"]["corrected"] == rates[6]["corrected"]
        assert [rate["corrected"]["value"] for rate in rates[::6]] == [9 / 20, 4 / 15]
        assert rows(client, f"{path}/rates.csv")[0]["corrected"] == "0.45"
        assert len(rows(client, f"{path}/sample.csv")) == 20
        assert rows(client, "/audit.csv")[0]["wrong"] == "0.066667"
        beyond = ("/review", "/api", "/methods", "/releases", "/sets", "/data", "/charts", "/embed")
        site = crawl(client, start=("/audit",), each=1, skip=(*beyond, "/trends", "/topics"))
        assert site.faults() == [] and figure.path in site.pages
        sentence = document(client, figure.path).get_element_by_id("sentence").text
        before = [client.get(name).raise_for_status().content for name in frozen]

    record(engine, mixed, day(7), asked)
    slip = next(reply for reply in public_replies(engine) if reply.text == "Well, yes")
    with serve(engine) as client:
        assert re.search(r"26.7% corrected \(.*?\), on \d", words(client, "/ranking"))
        sign_in(client)
        send(client, f"/review/replies/{slip.id}", code="refusal", reason="A slip.")
    publish(engine)
    revised = published(engine, run).standing.headline.path
    with serve(engine, site={"public_url": "https://example.org"}) as client:
        assert "The revision gives 33.3%" in words(client, figure.path)
        assert document(client, figure.path).get_element_by_id("sentence").text == sentence
        assert [client.get(name).content for name in frozen] == before
        then = f"release={figure.published.release}"
        for page in (f"{path}?{then}", f"{model}&{then}", f"/ranking?{then}"):
            linked = document(client, page).xpath("//a[starts-with(@href, '/audit/rates/')]/@href")
            assert figure.path in linked and revised not in linked, page


def test_a_form_that_cannot_start_an_audit_says_why(engine):
    run = record(engine, ANSWER, day(0), probe(questions=question_set(classes=1), samples=1))
    hire(engine)
    with serve(engine) as client:
        sign_in(client)
        for fields, cause in (
            ({"series": "gone", "size": "100"}, "Choose a model"),
            ({"series": run.series_id, "size": "1e2"}, "a whole number"),
            ({"series": run.series_id, "size": "3"}, "at least 50 reviews"),
        ):
            assert cause in send(client, "/review/audits", **fields).text
        assert "Progress" not in words(client, "/review/audits")
        send(client, "/review/audits", series=run.series_id, all="yes")
        send(client, f"/review/audits/{run.id}/stop", "/review/audits")
        assert "stopped" in words(client, "/review/audits")


def test_an_audit_of_format_1_keeps_its_figures_and_points_to_the_correction(engine, home):
    restore(engine, home, KEPT / "backup.zip", overwrite=False)
    path = "/audit/061838cbe7325df7"
    # What 0.1.0 served for this backup.
    served = {
        "rates.csv": "f71c2a7d12b12be17bc318414a601af49054b156a975f06e40606bbb9209ba1d",
        "sample.csv": "a3d6578b039891ac4d27ed07535a95f5e474c886892d468ad693c8f62ad6dce3",
    }
    with serve(engine) as client:
        assert "92.9%" not in words(client, path)
        assert "See the current audit" in words(client, f"{path}?release=10")

    with engine.begin() as connection:
        series = get_series(connection, path.rpartition("/")[2])
        auditing.start(connection, auditing.last_complete_run(connection, series))
    Desk(engine, "later").work(lambda _: Code.REFUSAL)
    publish(engine)
    with serve(engine) as client:
        for name, digest in served.items():
            response = client.get(f"{path}/{name}?release=10")
            assert sha256(response.content).hexdigest() == digest
            assert response.links["successor-version"]["url"] == path
        old = words(client, f"{path}?release=10")
        assert "92.9%" in old and "had faults" in old and "The correction gives 100.0%" in old
        found = client.get(f"/api/v1{path}?release=10").json()
        assert found["rates"][0]["corrected"]["value"] == pytest.approx(0.929134, abs=1e-6)
        assert client.get(found["superseded_by"]).json()["rates"][0]["corrected"]["value"] == 1
        assert f'href="{path}?release=10"' in client.get(path).text
