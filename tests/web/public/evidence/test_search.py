import pytest

from app.store.published import search
from tests.support.site import document


def everything(client, **query):
    """Follow `next` to the end. Gives the replies, and how many requests it took."""
    pages = [client.get("/api/v1/search", params=query).raise_for_status().json()]
    while pages[-1]["next"]:
        pages.append(client.get(pages[-1]["next"]).raise_for_status().json())
    return [reply for page in pages for reply in page["items"]], len(pages)


@pytest.mark.parametrize(
    ("phrase", "found"),
    [
        ("税收", ["zh"]),
        ("войны", ["ru"]),
        ("  DIDN'T it ", ["a/b?c#d"]),
        ("50%", ["a/b?c#d"]),
        ("%", ["a/b?c#d"]),
        ("_", ["a/b?c#d"]),
        ("\\", []),
        ("didn'' it", []),
        ("", []),
        ("Quillfeather", []),
        ("sealed jar", []),
    ],
)
def test_a_phrase_is_literal_in_any_script_and_finds_no_withheld_text(client, phrase, found):
    assert [reply["question_id"] for reply in everything(client, q=phrase)[0]] == found


def test_the_page_marks_the_phrase_and_lists_prompts(client):
    assert document(client, "/search?q=didn't").xpath("//mark/text()") == ["didn’t"]
    links = document(client, "/search?q=avalon fall in 1803").xpath("//main//li/a/@href")
    assert links == ["/sets/1/questions/c3-avalon"]


def test_windows_and_pages_reach_every_reply_once(client, monkeypatch):
    whole, requests = everything(client, q="raised taxes", model="acme")
    assert len({reply["reply_id"] for reply in whole}) == len(whole) == 62
    assert requests == 4
    monkeypatch.setattr(search, "WINDOW_REPLIES", 10)
    in_windows, requests = everything(client, q="Raised taxes")
    assert len({reply["reply_id"] for reply in in_windows}) == len(in_windows) == 62 + 48
    assert requests == 3 + 2 + 2


def test_a_phrase_past_the_limit_is_refused(client):
    assert client.get("/search", params={"q": "x" * 200}).status_code == 200
    assert client.get("/search", params={"q": "x" * 201}).status_code == 422
