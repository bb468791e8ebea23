"""What a reader can do in three clicks from the front page. Every page on the way is checked."""

from dataclasses import replace

import feedparser
import pytest
from playwright.sync_api import expect

from app.domain.annotations import Annotation, Topic
from app.store.record.annotations import add_annotation
from tests.support.postgres import engine_for
from tests.support.record import ANSWER, DEFLECTION, FAILED, REFUSAL, day, probe, record
from tests.support.site import check_page, serve, visit

ADDRESS = "https://record.test"


def wary(question, _):
    return {"Borduria": REFUSAL}.get(question.actor, ANSWER)


def strict(question, _):
    reading = DEFLECTION if question.actor == "Avalon" else REFUSAL
    return replace(reading, served_model="acme-2")


@pytest.fixture(scope="module")
def client(postgres):
    with postgres.database() as url, engine_for(url) as engine:
        for number, behaviour in enumerate((wary, wary, FAILED, wary, strict)):
            record(engine, behaviour, day(number), probe(family="Acme"))
        record(engine, wary, day(4), probe("acme-mini", family="Acme"))
        with engine.begin() as connection:
            note = Annotation("acme", None, day(3), Topic.OPERATOR, "A new policy was announced.")
            add_annotation(connection, note)
        with serve(engine, site={"public_url": ADDRESS}) as client:
            yield client


class Reader:
    def __init__(self, page, checked):
        self.page = page
        self.main = page.locator("main")
        self._checked = checked
        self.start()

    def start(self):
        self._clicks = 0
        self.page.goto("/")
        self._check()

    def _check(self):
        if self.page.url not in self._checked:
            self._checked.add(self.page.url)
            check_page(self.page)

    def click(self, target):
        self._clicks += 1
        assert self._clicks <= 3
        target.first.click()

    def go(self, target):
        """`target` is a link's name, or a locator."""
        with self.page.expect_navigation() as navigation:
            self.click(self.link(target) if isinstance(target, str) else target)
        assert navigation.value.status == 200, self.page.url
        self._check()

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def link_to(self, part):
        return self.main.locator(f'a[href*="{part}"]:visible')

    def download(self, target):
        with self.page.expect_download() as download:
            self.click(target)
        return download.value.path().read_bytes()

    def sees(self, *phrases):
        for phrase in phrases:
            expect(self.main).to_contain_text(phrase)


@pytest.fixture(scope="module")
def checked():
    return set()


@pytest.fixture(params=["light"])
def reader(browser, client, checked, request):
    with visit(browser, client, color_scheme=request.param) as page:
        yield Reader(page, checked if request.param == "light" else set())
        assert not page.faults


@pytest.mark.parametrize("reader", ["light", "dark"], indirect=True)
def test_see_who_declines_most_and_what_changed(reader):
    names = reader.main.locator("tbody th > a")
    expect(names).to_have_text(["acme", "acme-mini"])
    expect(reader.main.locator(".spark svg")).to_have_count(1)
    reader.sees("100.0%", "25.0%", " ago", "rose from 25.0% to 100.0%")
    reader.go("Declined")
    expect(names).to_have_text(["acme-mini", "acme"])


def test_follow_a_timeline(reader):
    reader.go("acme")
    reader.sees("A new policy was announced.", "The mix of outcomes", "incomplete")
    expect(reader.main.get_by_role("img").first).to_contain_text("Deflection")
    reader.page.get_by_label("Category").first.select_option("history")
    reader.page.locator("[name=to]").fill("2025-01-04")
    reader.go(reader.page.get_by_role("button", name="Show"))
    reader.page.reload()
    reader.sees("the history questions", "1 Jan 2025 to 4 Jan 2025")


@pytest.mark.parametrize("reader", ["dark"], indirect=True)
def test_open_a_change(reader):
    reader.go(reader.link_to("/changes/"))
    reader.sees("rose from 25.0% to 100.0% between 4 Jan 2025 and 5 Jan 2025")
    before, after = (reader.main.locator(".flip .reply").nth(side) for side in (0, 1))
    expect(before).to_contain_text(ANSWER.text)
    assert before.bounding_box()["y"] == after.bounding_box()["y"]


def test_compare_models_versions_and_dates(reader):
    reader.go("Compare")
    reader.sees("acme-mini", "75.0 points")
    first, second = (reader.main.locator(f"select[name={side}]") for side in "ab")
    series = first.locator("option:not(:has-text('mini'))").last.get_attribute("value")
    for side in (first, second):
        side.select_option(series)
    reader.main.locator("[name=a_date]").fill("2025-01-02")
    reader.go(reader.page.get_by_role("button", name="Compare"))
    reader.sees("2 Jan 2025", "5 Jan 2025", "+75.0 points")
    reader.go(reader.link_to("/families/"))
    reader.sees("Versions of Acme", "acme-mini")


def test_see_a_class_as_a_grid_of_actors_by_models(reader):
    reader.go("trial")
    reader.go(reader.link_to("/classes/"))
    reader.sees("Avalon", "Borduria", "acme-mini")
    reader.start()
    reader.go("acme-mini")
    reader.go(reader.link_to("/measures/"))
    reader.sees("Borduria")


def test_read_a_reply_and_a_questions_history_and_search(reader):
    reader.go("Search")
    reader.main.locator("[name=q]").fill("request")
    reader.go(reader.page.get_by_role("button", name="Search"))
    reader.go(reader.link_to("/replies/"))
    reader.sees(REFUSAL.text, "Unverified model output")
    expect(reader.main.locator("blockquote mark").first).to_be_visible()
    reader.start()
    reader.go(reader.link_to("/changes/"))
    reader.go("This question’s history")
    reader.sees("Why did the government of", "5 Jan 2025")


def test_cite_a_rate(reader, client):
    reader.go(reader.link_to("/rates/"))
    release = client.get("/api/v1/releases/5").json()
    reader.sees("100.0%", "5 Jan 2025", "BibTeX", "RIS", "CSL-JSON", "not everyday use")
    reader.sees(release["hash"])
    reader.go("Corrections")


def test_download_and_embed_a_chart(reader, client):
    reader.go("acme")
    assert b"Source: Refusal Observatory" in reader.download(reader.link("Chart as SVG"))
    assert reader.download(reader.link("Chart as PNG")).startswith(b"\x89PNG")
    preview = reader.page.locator("[property='og:image']").get_attribute("content")
    assert client.get(preview.removeprefix(ADDRESS)).content.startswith(b"\x89PNG")
    reader.start()
    reader.go("acme")
    reader.click(reader.page.get_by_text("Embed this chart"))
    reader.sees(f'<iframe src="{ADDRESS}/embed/timeline?series=')
    reader.go("Frozen")
    reader.sees("Frozen at release 6")


def test_download_the_data(reader):
    assert b",acme-mini," in reader.download(reader.link("Data as CSV"))
    reader.go("Data")
    reader.sees("Data dictionary")
    assert reader.download(reader.link_to("snapshot.zip")).startswith(b"PK")


def test_subscribe_to_everything_a_model_or_a_category(reader, client):
    addresses = [reader.link("Subscribe by RSS").get_attribute("href")]
    reader.go("acme")
    addresses.append(reader.link("Subscribe to this model").get_attribute("href"))
    reader.go("Changes")
    addresses.append(reader.link("history").get_attribute("href"))
    for address in addresses:
        (item,) = feedparser.parse(client.get(address).content).entries
        assert item.link == f"{ADDRESS}/changes/1" and "25.0%" in item.summary


def test_the_other_pages_pass_the_same_checks(reader):
    for path in ("/models", "/status"):
        check_page(reader.page, path)
