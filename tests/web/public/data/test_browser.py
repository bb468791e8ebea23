"""A reader cites a rate, downloads a release and subscribes, each from the front page."""

import feedparser

from app.pipeline.release.verifying_snapshot import verify_snapshot
from tests.support.site import check_page, visit


def test_a_reader_cites_a_rate(browser, client):
    with visit(browser, client) as page:
        page.goto("/")
        page.locator("main a[href^='/rates/']:visible").first.click()
        assert "95% interval" in page.locator("#sentence").inner_text()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download BibTeX").click()
        assert download.value.path().read_text().startswith("@misc{refusal-observatory-")
        check_page(page, "/rates/1-refusal")
        preview = page.locator("meta[property='og:image']").get_attribute("content")
        assert client.get(preview.removeprefix("https://watch.example")).content[1:4] == b"PNG"
        page.get_by_role("link", name="Corrections").click()
        check_page(page)


def test_a_reader_downloads_what_was_published_as_of_a_date(browser, client):
    with visit(browser, client, color_scheme="dark") as page:
        page.goto("/")
        page.get_by_role("navigation", name="Main").get_by_role("link", name="Data").click()
        check_page(page)
        page.get_by_label("What was published as of").fill("2999-01-01")
        page.get_by_role("button", name="Find the release").click()
        page.wait_for_url("**/releases/9")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download everything").click()
        assert verify_snapshot(download.value.path()).differences == []
        for path in ("/releases/9", "/releases", "/api"):
            check_page(page, path)


def test_a_reader_with_no_scripts_subscribes_to_one_model_and_downloads_it(browser, client):
    with visit(browser, client, java_script_enabled=False) as page:
        page.goto("/data")
        page.get_by_label("Only one model").select_option("org/odd")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        assert download.value.suggested_filename == "org-odd-rates.csv"
        page.get_by_label("Model to follow").select_option("acme")
        with page.expect_request("**/feed.xml*") as asked:
            page.get_by_role("button", name="Get the feed").click(no_wait_after=True)
        entries = feedparser.parse(client.get(asked.value.url).content).entries
        # Its one change, and then the retraction of that change.
        assert len(entries) == 2 and entries[0].title.startswith("Retracted")
