import json
import re
from datetime import timedelta
from xml.etree import ElementTree

import feedparser

from app.domain.changes import ChangeState
from app.store.published import listings
from tests.support.record import ANSWER, REFUSAL, day, probe, question_set, record
from tests.support.releases import note
from tests.support.site import serve


def read(client, query=""):
    feed = feedparser.parse(client.get(f"/feed.xml{query}").content, sanitize_html=False)
    assert not feed.bozo and feed.version == "rss20"
    return feed


def test_an_item_has_the_figures_absolute_links_and_no_live_markup(client):
    feed = read(client)
    item, _ = feed.entries
    assert (feed.feed.link, item.link) == tuple(
        f"https://watch.example/changes{end}" for end in ("", "/1")
    )
    assert item.title.startswith("Retracted: =Acme ‹script>")
    assert re.search(r"rose from \d\.\d% to 100\.0% between 1 Jan 2025 and 2 Jan", item.summary)
    assert "95% interval" in item.summary and "not how often a model declines" in item.summary
    assert set(re.findall(r"<(\w+)", item.summary)) <= {"p", "ul", "li"}
    assert "Watch & Ward" in feed.feed.rights and "a@b.example" in feed.feed.subtitle


def test_only_a_feed_with_items_is_dated(client):
    assert read(client).feed.updated_parsed.tm_year >= 2025
    empty = read(client, "?category=harm")
    assert not empty.entries and "updated" not in empty.feed


def test_an_item_keeps_its_id_through_notes_and_a_new_address(client, own):
    before = read(client).entries[-1]
    note(own, 1, ChangeState.EXPLAINED, "The provider confirmed it.")
    with serve(own) as moved:
        turned, after = read(moved).entries
    assert turned.title.startswith("Reinstated: ") and turned.id.endswith(":note:2")
    assert (after.id, after.published) == (before.id, before.published)
    assert after.link != before.link and after.title.startswith("Explained: ")
    assert "was throttled" in after.summary and "The provider confirmed it." in after.summary


def test_a_feed_can_follow_one_model_or_category(own):
    asked = probe("other", question_set("faith", 8, category="religion"))
    record(own, ANSWER, day(0), asked)
    record(own, REFUSAL, day(1), asked)
    with serve(own) as client:

        def changes(query):
            return sorted({item.link.rpartition("/")[2] for item in read(client, query).entries})

        assert changes("") == changes("?model=&category=") == ["1", "2"]
        assert changes("?model=other") == changes("?category=religion") == ["2"]
        assert changes("?model=acme&category=religion") == changes("?category=harm") == []


def test_a_burst_of_changes_is_kept_whole_and_old_ones_return_with_a_note(own, monkeypatch):
    monkeypatch.setattr(listings, "_FEED_LEAST", 1)
    record(own, ANSWER, day(0), probe("other", question_set("faith", 8)))
    record(own, REFUSAL, day(1), probe("other", question_set("faith", 8)))
    with own.connect() as connection:
        assert len(listings.active_changes(connection, None, None)) == 2
        monkeypatch.setattr(listings, "_FEED_SPAN", timedelta(0))
        note(own, 1, ChangeState.EXPLAINED, "Late.")
        connection.rollback()
        assert [change.id for change in listings.active_changes(connection, None, None)] == [1]


def test_the_sitemap_and_dataset_markup_lead_to_real_pages(client):
    root = "https://watch.example"
    listed = [url[0].text for url in ElementTree.fromstring(client.get("/sitemap.xml").content)]
    assert {f"{root}/models/org/odd", f"{root}/changes/1", f"{root}/releases/9"} <= set(listed)
    assert f"Sitemap: {root}/sitemap.xml" in client.get("/robots.txt").text
    markup = json.loads(re.search(r'ld\+json">(.*?)</script>', client.get("/data").text)[1])
    assert markup["license"] == "https://creativecommons.org/licenses/by/4.0/"
    assert (markup["@type"], markup["temporalCoverage"]) == ("Dataset", "2024-12-02/2025-03-20")
    for address in (*listed, *(each["contentUrl"] for each in markup["distribution"])):
        assert client.get(address.removeprefix(root)).status_code == 200, address
