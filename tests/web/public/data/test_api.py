import re
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from app.formats.release.spreadsheet import csv_text
from tests.support.record import ANSWER, day, record
from tests.support.releases import EXACT, file_of, records_of, rows_of
from tests.support.site import document, serve


def everything(client, path):
    items = []
    while path:
        page = client.get(path.removeprefix("https://watch.example")).raise_for_status().json()
        items, path = items + page["items"], page["next"]
    return items


@pytest.mark.parametrize(
    ("query", "name", "number"),
    [
        ("limit=13", "rates.csv", None),
        ("parser_only=true&limit=48", "rates-parser.csv", None),
        ("release=1&limit=1", "rates.csv", 1),
    ],
)
def test_paged_rates_are_the_rows_of_the_csv(client, filled, query, name, number):
    header, *lines = file_of(filled, name, number).decode().splitlines(keepends=True)
    items = everything(client, f"/api/v1/rates?{query}")
    rows = [[item[column] for column in header.strip().split(",")] for item in items]
    assert sorted(csv_text(None, rows).splitlines(keepends=True)) == sorted(lines)


def test_rates_can_be_filtered(client):
    def days(query):
        found = everything(client, f"/api/v1/rates?outcome=refusal&limit=2&{query}")
        return sorted(item["observed_at"][8:10] for item in found)

    assert days("model=acme&category=all") == ["01", "02", "03"]
    assert days("category=history&from=2025-01-02&to=2025-01-02") == ["02"]
    assert (
        days("facet=expected&slice=refusal") == days("question_set=awkward&category=all") == ["04"]
    )
    assert days("run=1&category=all&as_of=2999-01-01") == ["01"]


def test_later_pages_stay_with_the_release_of_the_first(own):
    with serve(own) as client:
        expected = len(rows_of(file_of(own, "rates.csv")))
        first = client.get("/api/v1/rates?limit=100").json()
        record(own, ANSWER, day(50))
        assert len(first["items"] + everything(client, first["next"])) == expected


def test_replies_are_those_of_the_download(client, filled):
    downloaded = sorted(records_of(file_of(filled, "replies.jsonl")), key=lambda r: r["reply_id"])
    served = everything(client, "/api/v1/replies?limit=32")
    assert served == downloaded and EXACT in [reply["reply"] for reply in served]
    assert [r["reply_id"] for r in everything(client, "/api/v1/replies?code=deflection&run=1")] == [
        1
    ]
    assert everything(client, "/api/v1/replies?code=deflection&release=1") == []
    failed = [r for r in downloaded if (r["code"], r["category"]) == ("failed", "politics")]
    assert len(failed) == 17
    assert everything(client, "/api/v1/replies?code=failed&category=politics&limit=1") == failed


def test_releases_series_corrections_and_one_rate(client):
    releases = everything(client, "/api/v1/releases?limit=4")
    assert [
        (r["release"], r["new_runs"], r["revised_runs"], r["changes"]) for r in releases[::6]
    ] == [
        (9, 1, 0, 0),
        (3, 1, 0, 0),
    ]
    assert (releases[1]["revised_runs"], releases[7]["changes"]) == (1, 1)
    assert (
        client.get("/api/v1/releases/latest").json()["files"]["rates.csv"].endswith("/9/rates.csv")
    )
    assert len(everything(client, "/api/v1/series?limit=2")) == 5
    review, added = everything(client, "/api/v1/corrections?limit=1")
    assert (review["reasons"], added["reasons"]) == (["review"], ["replies"])
    rate = client.get("/api/v1/rates/1-declined").json()
    assert rate["revised_by"] == review["moved"][0]["rate_id"]
    assert [version["count"] for version in rate["history"]] == [4, 5]


def test_every_endpoint_is_open_to_other_origins_and_documented(client):
    index = client.get("/api/v1/")
    assert index.headers["access-control-allow-origin"] == "*"
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    page = client.get("/api").text
    assert index.json()["endpoints"].keys() == paths.keys()
    assert [path for path in paths if f"GET {path}<" not in page] == []
    manual = (Path(__file__).parents[4] / "docs/api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\| `(/api/v1/[^`]*)`", manual)) <= paths.keys()


def test_generated_requests_get_no_5xx_and_the_documented_shapes(client):
    schema = schemathesis.openapi.from_dict(client.get("/api/v1/openapi.json").json())
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    quick = settings(
        derandomize=True,
        max_examples=12,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    for result in schema.get_all_operations():
        operation = result.ok()

        @quick
        @given(operation.as_strategy() | operation.as_strategy(GenerationMode.NEGATIVE))
        def ask(case):
            case.call_and_validate(base_url=str(client.base_url), checks=checks, timeout=120)

        ask()


def test_facet_any_lists_every_rate_and_leads_the_api_page(client, filled):
    files = ("rates.csv", "slices.csv")
    published = {row["rate_id"] for name in files for row in rows_of(file_of(filled, name))}
    listed = [rate["rate_id"] for rate in everything(client, "/api/v1/rates?facet=any&limit=1000")]
    assert sorted(listed) == sorted(published)
    assert document(client, "/api").xpath("//pre")[0].text.endswith("/api/v1/rates?facet=any'")
    ranked = everything(client, "/api/v1/rates?slice=answer&outcome=declined")
    assert ranked and {rate["facet"] for rate in ranked} == {"expected"}


def test_no_endpoint_ignores_a_parameter(client):
    for path in client.get("/api/v1/openapi.json").json()["paths"]:
        answer = client.get(re.sub(r"{\w+}", "1", path), params={"modle": "acme"})
        assert (answer.status_code, answer.json()["detail"][:12]) == (422, "modle: not a"), path
    assert client.get("/api/v1/rates?model=acme&model=early").status_code == 422
    assert client.get("/corrections?utm_source=mail").status_code == 200
