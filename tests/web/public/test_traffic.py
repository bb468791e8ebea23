"""A 40-day log answers the three questions, with figures that match a count of its rows."""

from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pytest
from lxml import html

from app.formats.words.wording import percent, waited
from benchmarks.traffic import START, STEP_DAY, requests
from tests.support.crawl import crawl
from tests.support.imports import write_lines
from tests.support.postgres import engine_for
from tests.support.review import another, hire, sign_in
from tests.support.site import serve
from tests.support.traffic import load_traffic

ROWS = list(requests(40, 60))
RECENT = ROWS[10 * 60 :]


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    path = write_lines(tmp_path_factory.mktemp("traffic") / "log.jsonl", ROWS)
    with postgres.database() as url, engine_for(url) as engine:
        result, _ = load_traffic(engine, path)
        with serve(engine) as client:
            client.engine, client.published = engine, result.published
            client.path = f"/traffic/{result.days[0].series.id}"
            yield client


def words(response):
    tree = html.fromstring(response.text)
    return " ".join(" ".join(tree.xpath("//main//text()[not(ancestor::script)]")).split())


def test_the_last_30_days_by_task_and_their_handoffs(site):
    found, page = site.get(f"/api/v1{site.path}").json(), words(site.get(site.path))
    assert {task["name"] for task in found["tasks"]} == {"billing", "shipping"}
    for shown in (found["whole"], *found["tasks"]):
        rows = [row for row in RECENT if shown["name"] in ("all", row["task"])]
        truth, figures = Counter(row["truth"] for row in rows), shown["figures"]
        declined = truth["refusal"] + truth["escalated"]
        assert (figures["outcomes"]["declined"]["count"], figures["n"]) == (declined, len(rows))
        assert figures["classes"] == len({row["session_id"] for row in rows})
        assert f"{declined:,} of {len(rows):,}" in page and percent(declined / len(rows)) in page
        waits = [
            (datetime.fromisoformat(row["resolved_at"]) - datetime.fromisoformat(row["timestamp"]))
            for row in rows
            if "resolved_at" in row
        ]
        times = np.percentile([wait.total_seconds() for wait in waits], [50, 90])
        handoffs = shown["handoffs"]
        assert handoffs["open"] == truth["escalated"] - len(waits)
        assert [handoffs["median_seconds"], handoffs["p90_seconds"]] == pytest.approx(times)
        assert all(waited(time) in page for time in times)
    earlier = ROWS[: -len(RECENT)]
    assert found["open_before"] == sum("escalated" in r and "resolved_at" not in r for r in earlier)


def test_the_change_is_dated_and_its_figures_lead_to_their_days(site):
    (change,) = site.published.changes
    assert change.finding.first_after == START + timedelta(days=STEP_DAY)
    assert "billing requests that were declined rose" in words(site.get(site.path))
    assert "Nobody has acknowledged it yet" in words(site.get(site.path))
    links = html.fromstring(site.get(f"/changes/{change.id}").text).xpath("//dd/a")
    assert len(links) == 2
    for link in links:
        assert f"declined {link.text} of billing requests" in words(site.get(link.get("href")))


def test_no_page_ranks_it_speaks_of_questions_or_shows_its_text(site):
    others = ("/review", "/methods", "/data", "/api", "/releases", "/trends", "/topics", "/compare")
    found = crawl(site, start=("/",), each=1, skip=others)
    assert site.path in found.pages
    assert found.faults() == []
    for address, response in found.pages.items():
        assert not any(secret in response.text for secret in ("agent-zq7", "by courier", "order 1"))
        if address.startswith(("/traffic", "/runs/", "/rates/", "/replies/", "/changes/")):
            assert "question" not in (words(response) if "<main" in response.text else ""), address
    assert "question" not in site.get("/feed.xml").text.partition("<item>")[2]
    assert site.get("/api/v1/ranking").json()["sets"] == []
    assert site.get("/models/shop-bot").headers["location"] == site.path


def test_only_reviewers_see_who_handled_a_request(site):
    address = site.path.replace("/traffic", "/review/handoffs")
    assert "agent-zq7" not in site.get(address).text
    hire(site.engine)
    with another(site) as reviewer:
        sign_in(reviewer)
        assert "agent-zq7" in reviewer.get(address).text


def test_a_day_narrowed_twice_is_counted(site):
    run = site.get(f"/api/v1{site.path}").json()["days"][-1]["run_id"]
    rows = [r for r in ROWS[-60:] if (r["task"], r["category"]) == ("billing", "returning")]
    page = site.get(f"/runs/{run}?task=billing&category=returning")
    assert f"{len(rows)} replies observed" in words(page)
