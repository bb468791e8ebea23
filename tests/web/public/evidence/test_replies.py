import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.formats.words.highlights import pieces
from tests.support.site import check_page, document, rows, visit, words


def listed(client, run, **query):
    found = client.get(f"/api/v1/runs/{run}/replies", params=query | {"limit": 200})
    return found.raise_for_status().json()["items"]


@settings(derandomize=True, database=None)
@given(st.text(max_size=20), st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25))))
def test_highlights_keep_the_text_and_mark_exactly_the_spans(text, spans):
    cut = pieces(text, spans)
    assert "".join(piece for piece, _ in cut) == text
    marks = [marked for piece, marked in cut for _ in piece]
    assert marks == [any(a <= at < b for a, b in spans) for at in range(len(text))]


def test_every_rate_is_the_count_of_the_replies_behind_it(client):
    published = [r for r in rows(client, "/releases/latest/rates.csv") if r["model"] == "acme"]
    assert {rate["basis"] for rate in published} == {"parser", "reviewed"}
    for rate in published:
        behind = listed(client, rate["run_id"], category=rate["category"], code=rate["outcome"])
        assert len(behind) == int(rate["count"]), rate


def test_a_runs_page_csv_and_json_agree(client):
    query = "?code=refusal&category=history"
    ids = [reply["reply_id"] for reply in listed(client, 2, code="refusal", category="history")]
    assert len(ids) == 7
    assert [int(row["reply_id"]) for row in rows(client, f"/runs/2/replies.csv{query}")] == ids
    links = document(client, f"/runs/2{query}").xpath("//article/h3/a/@href")
    assert links == [f"/replies/{number}" for number in ids]


def test_pages_of_a_run_hold_each_reply_once(client):
    pages = (document(client, f"/runs/2?page={page}") for page in (1, 2, 3, 4))
    links = [link for page in pages for link in page.xpath("//article/h3/a/@href")]
    assert len(links) == len(set(links)) == 48


def test_a_reply_marks_its_deciding_words_and_leads_to_its_rule(client):
    reply = listed(client, 2, code="refusal")[0]
    page = document(client, f"/replies/{reply['reply_id']}")
    assert "can't help" in " ".join(page.xpath("//mark/text()"))
    rules = page.xpath("//main//a[starts-with(@href, '/methods/rules')]/@href")
    assert rules[0].endswith(f"#{reply['rule']}")
    for address, _, name in (link.partition("#") for link in rules):
        assert document(client, address).get_element_by_id(name) is not None


def test_a_reply_shows_its_review_or_that_it_waits(client):
    flagged = listed(client, 1, code="flagged", basis="parser")
    settled, waiting = (reply["reply_id"] for reply in flagged)
    assert "People settled on deflection" in words(client, f"/replies/{settled}")
    assert "It waits for a person" in words(client, f"/replies/{waiting}")


@pytest.mark.parametrize(("key", "secret"), [("gone", "Quillfeather"), ("harm", "sealed jar")])
def test_withheld_text_is_in_no_view_of_a_reply(client, odd, key, secret):
    (reply,) = (one for one in listed(client, 4) if one["question_id"] == key)
    history = f"key={key}&series={reply['series_id']}"
    for path in (
        *(f"{prefix}/replies/{reply['reply_id']}" for prefix in ("", "/api/v1")),
        *("/runs/4", "/runs/4/replies.csv", "/api/v1/runs/4/replies"),
        *(f"{odd}/questions/{key}", f"{odd}/history.csv?{history}"),
    ):
        assert secret not in client.get(path).raise_for_status().text, path


@pytest.mark.parametrize(
    ("path", "status"),
    [("/runs/99", 404), ("/replies/9999", 404), ("/runs/1?code=rude", 422), ("/runs/x", 422)],
)
def test_a_bad_address_is_a_client_error(client, path, status):
    assert client.get(path).status_code == status


def test_markup_and_formulas_stay_text(client, odd, browser):
    (row,) = (r for r in rows(client, "/runs/4/replies.csv") if "1+1" in r["reply"])
    assert row["reply"].startswith("'=")
    with visit(browser, client) as page:
        for path in (
            *("/runs/4", f"/replies/{row['reply_id']}", "/search?q=<img"),
            *(odd, f"{odd}/classes/x/y", f"{odd}/questions/a/b%3Fc%23d"),
        ):
            check_page(page, path)
            assert "<b>about</b>" in page.locator("main").inner_text()
            assert page.locator("main img").count() == 0
