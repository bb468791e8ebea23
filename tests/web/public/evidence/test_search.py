import pytest

from app.store.published import exports, search
from tests.support.imports import hour, import_log, log_rows, write_lines
from tests.support.site import document, words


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
        ('"a_b"', ["a/b?c#d"]),
        ("„a_b“", ["a/b?c#d"]),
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


@pytest.mark.parametrize(
    ("phrase", "marked"), [("ойн", "ВОЙНЫ"), ("税收", "税收"), ('in "a_', "in “a_")]
)
def test_a_highlight_cuts_no_word(client, phrase, marked):
    assert document(client, f"/search?q={phrase}").xpath("//mark/text()") == [marked]


def test_a_models_search_leads_to_its_own_replies(client):
    (link,) = document(client, "/search?q=avalon fall in 1803&model=rival").xpath(
        "//main//li/a/@href"
    )
    assert "The replies of rival on" in words(client, link)
    assert not client.get("/api/v1/search?q=avalon&model=odd").json()["questions"]


def test_an_imported_run_is_sized_in_replies(engine, tmp_path):
    rows = [row | {"reply": f"{row['reply']} {n}"} for n in range(3) for row in log_rows()]
    rows += [row | {"observed_at": hour(48).isoformat()} for row in rows]
    import_log(engine, write_lines(tmp_path / "log.jsonl", rows), public_text=True)
    with engine.connect() as connection, pytest.MonkeyPatch.context() as patch:
        assert [run.size for run in exports.released_runs(connection, 9, None, 9)] == [30, 30]
        patch.setattr(search, "WINDOW_REPLIES", 25)
        assert search.window_of(connection, None, None) == search.Window([2], more=True)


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
