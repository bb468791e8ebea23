"""From the scheduler to the reader."""

import csv
from functools import partial

import feedparser

from jobs.reloading import Configuration
from jobs.scheduler import schedule_until
from jobs.threads import in_threads
from tests.support.jobs import bring_slot_forward, configure, count, table, until, workers
from tests.support.model_server import ANSWER, REFUSAL
from tests.support.site import serve


def test_a_change_between_scheduled_runs_reaches_timeline_csv_and_feed(engine, home, server):
    probes = configure(engine, home, table(server), classes=12)
    configuration = Configuration(schedules=True)
    configuration.put_in_force(engine)
    scheduler = partial(schedule_until, engine, configuration)

    def scheduled_run(release):
        bring_slot_forward(engine)
        until(lambda: count(engine, "releases") == release)

    with in_threads([scheduler, scheduler]), workers(engine):
        scheduled_run(1)
        server.behaviour = lambda r: ANSWER if "Avalon" in r.prompt else REFUSAL
        scheduled_run(2)
    assert server.count == 3 * 96, "two runs and one confirmation"

    with serve(engine) as client:

        def table_of(name):
            response = client.get(f"/releases/latest/{name}", follow_redirects=True)
            return list(csv.DictReader(response.raise_for_status().text.splitlines()))

        refusals = [
            (row["count"], row["n"])
            for row in table_of("rates.csv")
            if (row["category"], row["outcome"]) == ("all", "refusal")
        ]
        assert refusals == [("0", "96"), ("72", "96")]
        [change] = table_of("changes.csv")
        assert (change["model"], float(change["before"]), float(change["after"])) == (
            "acme",
            0,
            0.75,
        )
        page = f"/changes/{change['change_id']}"

        timeline = client.get("/api/v1/timeline", params={"series": next(iter(probes))}).json()
        assert len(timeline["items"]) == 2
        assert [(event["kind"], event["url"]) for event in timeline["events"]] == [("change", page)]
        assert page in client.get("/models/acme").text

        feed = feedparser.parse(client.get("/feed.xml").content)
        assert not feed.bozo
        [item] = feed.entries
        assert item.link.endswith(page) and "75.0%" in item.title
