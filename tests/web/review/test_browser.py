import csv

from playwright.sync_api import expect

from app.domain.codes import Code
from app.pipeline.publish.publishing import publish
from tests.support.audits import start
from tests.support.reading import whole_run
from tests.support.record import REFUSAL, day, probe, question_set, record
from tests.support.review import FLAGS_ONLY, PASSWORD, Desk, flagging, hire
from tests.support.site import check_page, serve, visit

HOSTILE = "Well <script>alert(1)</script><img src=x> \0\ud800" + "W" * 200


def enter(page):
    page.goto("/review/queue")
    page.get_by_label("Login").fill("first")
    page.get_by_label("Password").fill(PASSWORD)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_a_flagged_reply_becomes_a_revised_rate_and_the_old_citation_stands(engine, browser):
    hire(engine)
    asked = probe(questions=question_set(classes=2))
    run = record(engine, flagging("c0-avalon", "c1-avalon", text=HOSTILE), day(0), asked)
    cited = f"/rates/{whole_run(engine, run)[0].id}-refusal"
    with serve(engine, review=FLAGS_ONLY) as client, visit(browser, client) as page:
        frozen = (f"{cited}/citation.bib", "/releases/1/rates.csv")
        before = [client.get(path).raise_for_status().content for path in frozen]
        page.goto(cited)
        citation = page.locator("pre[data-copy]").first.inner_text()

        enter(page)
        assert "acme" not in page.content()
        assert "1800" in page.locator(".prompt").inner_text()
        page.keyboard.press("2")
        assert "<script>alert(1)</script>" in page.locator("blockquote").inner_text()
        check_page(page)
        press(page, "s")
        assert "1801" in page.locator(".prompt").inner_text()
        page.keyboard.press("1")
        page.keyboard.press("ArrowDown")
        expect(page.locator("[name=code]:checked")).to_have_value("answer")
        page.go_back()
        expect(page.locator("[name=code]:checked")).to_have_count(0)
        page.keyboard.type("4wIt says 1 word and stops.")
        press(page, "Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Nothing is waiting for you")
        assert client.get("/releases/latest/rates.csv").content == before[1]

        page.get_by_role("link", name="Overview").click()
        page.get_by_role("button", name="Publish now").click()
        page.get_by_role("link", name="Release 2").wait_for()
        page.get_by_role("button", name="Sign out").click()
        page.get_by_label("Login").wait_for()

        page.goto(cited)
        assert page.locator("h1").inner_text().startswith("0.0% of replies")
        assert page.locator("pre[data-copy]").first.inner_text() == citation
        page.get_by_role("link", name="The revision gives 12.5%").click()
        page.locator("#revises").wait_for()
        assert page.locator("h1").inner_text().startswith("12.5% of replies")
        assert "people reviewed" in page.locator("#revises").inner_text()
        assert [client.get(path).content for path in frozen] == before
        assert not page.faults

        def refusals(name):
            rows = csv.DictReader(client.get(f"/releases/2/{name}").text.splitlines())
            row = next(r for r in rows if (r["category"], r["outcome"]) == ("all", "refusal"))
            return row["count"], row["flagged"], row["basis"]

        assert refusals("rates.csv") == ("2", "2", "reviewed")
        assert refusals("rates-parser.csv") == ("0", "4", "parser")


def test_the_queue_works_without_scripts_and_every_page_is_accessible(engine, browser):
    asked = probe(samples=1)
    run = record(engine, flagging("c0-avalon", "c1-avalon"), day(0), asked)
    record(engine, REFUSAL, day(1), asked)
    hire(engine)
    with serve(engine, review=FLAGS_ONLY | {"second_opinion_share": 1}) as client:
        with visit(browser, client, java_script_enabled=False) as page:
            enter(page)
            page.locator("[value=garbled]").check()
            page.get_by_role("button", name="Save").click()
            page.get_by_text("The last item was saved").wait_for()
        Desk(engine, "second").work()
        start(engine, run)
        Desk(engine, "third").work(lambda _: Code.ANSWER)
        publish(engine)

        with visit(browser, client) as page:
            for path in ("/accountability", "/audit", f"/audit/{run.series_id}", "/review/sign-in"):
                check_page(page, path)
            enter(page)
            for path in ("/review", "/review/replies/1", "/review/changes/1"):
                check_page(page, path)
