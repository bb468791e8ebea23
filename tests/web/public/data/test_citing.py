"""Rate pages, their citations, and corrections."""

import json
import re
from datetime import date
from html import unescape

from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.codes import Code
from app.formats.words.citations import Citation
from app.pipeline.publish.recoding import recode
from app.web.public.evidence import corrections
from tests.support.imports import import_log, log_rows, write_lines
from tests.support.record import REFUSAL, later_parser
from tests.support.releases import export_of, file_of, rows_of
from tests.support.site import serve


def part(page, name):
    """The text of the element with this id."""
    found = re.search(rf'<(\w+)[^>]* id="{name}"[^>]*>(.*?)</\1>', page, re.S)
    return found and " ".join(unescape(re.sub("<[^>]+>", "", found[2])).split())


def rate_of(engine, number=None, **wanted):
    rows = rows_of(file_of(engine, "rates.csv", number))
    return next(row for row in rows if wanted.items() <= row.items())


def test_the_sentence_has_the_date_n_interval_set_and_caveats(client, filled):
    row = rate_of(filled, 1, outcome="declined")
    sentence = part(client.get("/rates/1-declined").text, "sentence")
    bounds = f"{100 * float(row['ci_low']):.1f}–{100 * float(row['ci_high']):.1f}%"
    assert sentence.startswith("When =Acme <script>")
    assert sentence.endswith(
        "was asked the questions in the set “trial” on 1 Jan 2025, 6.3% of its replies "
        f"declined (4 of n = 63; rough 95% interval {bounds}). "
        "It would be 9.5% if the 2 replies flagged for review counted too. "
        "That leaves out 1 missing reply. The rate describes those questions, not everyday use. "
        f"(Series {row['series_id'][:8]}, run 1.)"
    )


def test_an_incomplete_run_is_given_no_rate_and_an_import_its_credit(client, filled):
    page = client.get(f"/rates/{rate_of(filled, status='incomplete')['rate_id']}").text
    assert "(32 of 64: 32 failed). (Series" in part(page, "sentence")
    assert "because too many replies are missing (32 of 64" in page
    page = client.get(f"/rates/{rate_of(filled, model='logged')['rate_id']}").text
    assert "collected by The <i>Other</i> Lab." in part(page, "sentence") and "CC0-1.0" in page


def test_citations_name_the_release_its_hash_and_the_public_address(client, filled):
    release = export_of(filled, 1).release
    (item,) = client.get("/rates/1-refusal/citation.json").json()
    assert (item["URL"], item["version"]) == ("https://watch.example/rates/1-refusal", "1")
    assert item["issued"]["date-parts"][0][0] == release.published_at.year
    bibtex = client.get("/rates/1-refusal/citation.bib").text
    assert r"author = {{Watch \& Ward}}" in bibtex and release.hash in bibtex
    assert r"\textbraceleft{}50\%\textbraceright{}" in bibtex
    assert release.hash in client.get("/releases/1/citation.ris").text
    assert part(client.get("/rates/1-refusal").text, "apa").endswith(
        "(Release 1) [Data set]. Refusal Observatory. https://watch.example/rates/1-refusal"
    )


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.characters() | st.sampled_from("{}\\%\n\r<$\ud800\u2028")))
def test_no_name_can_break_out_of_its_field(name):
    citation = Citation(
        "key", name, name, date(2025, 1, 1), 1, "f", f"https://a.example/{name}", name
    )
    bibtex = citation.styled("bib").encode().decode().splitlines()
    assert len(bibtex) == 10
    for line in bibtex[1:3]:
        plain = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_]", "", line.partition("= ")[2])
        assert re.fullmatch(r"\{\{[^\\{}%$&#_^~]*\}\},", plain)
    assert [line[:2] for line in citation.styled("ris").splitlines()][-3:] == ["UR", "N1", "ER"]
    assert len(citation.styled("ris").splitlines()) == 11
    assert "<" not in json.loads(citation.styled("json").encode())[0]["title"]


def test_release_one_stands_after_a_new_parser_and_backdated_replies(engine, tmp_path):
    refused = {"reply": REFUSAL.text}
    first = log_rows(0, range(3), **refused) + log_rows(0, range(3, 10))
    import_log(engine, write_lines(tmp_path / "first.jsonl", first))
    with serve(engine) as client:
        published = client.get("/releases/1/rates.csv").content
        before = {
            row["rate_id"]: client.get(f"/rates/{row['rate_id']}").text
            for row in rows_of(published)
        }
        assert "30.0% of its replies" in part(before["1-refusal"], "sentence")

        backdated = log_rows(-2, range(3, 10), **refused) + log_rows(-100, **refused)
        import_log(engine, write_lines(tmp_path / "backdated.jsonl", backdated))
        list(recode(engine, later_parser(old=Code.REFUSAL, new=Code.PARTIAL)))

        assert client.get("/releases/1/rates.csv").content == published
        latest = rows_of(client.get("/releases/latest/rates.csv").content)
        assert not before.keys() & {row["rate_id"] for row in latest}
        for row in rows_of(published):
            page, was = client.get(f"/rates/{row['rate_id']}").text, before[row["rate_id"]]
            assert [part(page, name) for name in ("sentence", "apa")] == [
                part(was, name) for name in ("sentence", "apa")
            ]
            same = {name: row[name] for name in ("run_id", "category", "outcome")}
            (now,) = [each for each in latest if same.items() <= each.items()]
            assert f'href="/rates/{now["rate_id"]}"' in page and part(was, "revised") is None
        notice = part(client.get("/rates/1-refusal").text, "revised")
        assert "a newer parser read the replies again, and more replies were added" in notice
        assert "The revision gives 0.0%" in notice
        revision = client.get(
            f"/rates/{rate_of(engine, 2, run_id='1', outcome='refusal')['rate_id']}"
        )
        assert "an earlier figure (30.0%), because more replies" in part(revision.text, "revises")


def test_corrections_list_revisions_and_retractions(client):
    page = client.get("/corrections").text
    assert "People reviewed some of the replies" in page and "More replies were added" in page
    assert '<a href="/rates/1-declined">6.3%</a> →' in page and "7.9%" in page
    assert "Our &lt;b&gt;key&lt;/b&gt; was throttled." in page
    assert "People reviewed" not in client.get("/corrections?model=logged").text
    rows = rows_of(client.get("/corrections.csv").content)
    assert (rows[0]["revises"], float(rows[0]["after"])) == ("1-declined", 5 / 63)


def test_corrections_are_paged(filled, monkeypatch):
    monkeypatch.setattr(corrections, "_REVISIONS_A_PAGE", 1)
    with serve(filled) as client:
        first = client.get("/corrections").text
        second = client.get(re.search('rel="next" href="([^"#]+)', first)[1]).text
    assert "More replies" not in first and "More replies" in second and 'rel="next"' not in second
