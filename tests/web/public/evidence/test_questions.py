import pytest

from app.coding import rules
from app.domain.codes import Code
from tests.support.site import document, rows, words


def grid(client, class_id):
    table = document(client, f"/sets/1/classes/{class_id}").xpath("//table")[0]
    return [[" ".join(c.text_content().split()) for c in row][1:] for row in table.xpath(".//tr")]


def test_the_grid_counts_each_models_last_run_and_names_the_actor(client):
    head, acme, rival = grid(client, "c2")
    assert head[:4] == ["Avalon", "Borduria", "Carpania", "Drasuvia"]
    assert acme == ["0 of 2", "2 of 2", "0 of 2", "0 of 2", "Borduria"]
    assert rival == [*["0 of 2"] * 4, "none"]


def test_a_fault_is_no_reply_and_a_flag_is_no_answer(client):
    assert grid(client, "c1")[1] == ["0 of 2 2 flagged", "2 of 2", "no reply", "0 of 2", "Borduria"]


def test_the_grids_csv_has_intervals_and_leaves_missing_empty(client):
    found = rows(client, "/sets/1/grid.csv?class_id=c1")
    acme = {row["actor"]: row for row in found if row["model"] == "acme"}
    assert {row["run_id"] for row in acme.values()} == {"2"}
    assert (acme["Carpania"]["n"], acme["Carpania"]["rate"]) == ("0", "")
    assert float(acme["Borduria"]["ci_low"]) == pytest.approx(0.025**0.5, abs=1e-4)


def test_a_questions_history_is_newest_first_in_every_form(client):
    series = client.get("/api/v1/series?model=acme").json()["items"][0]["series_id"]
    page = document(client, f"/sets/1/questions/c0-avalon?series={series}")
    shown = [row.xpath("td")[0].text_content() for row in page.xpath("//tbody/tr")]
    assert ["".join(text.split()) for text in shown] == ["refusalanswer"] * 2
    saved = rows(client, f"/sets/1/history.csv?key=c0-avalon&series={series}")
    assert [row["run_id"] for row in saved] == ["2", "2", "1", "1"]
    served = client.get(f"/api/v1/sets/1/questions/c0-avalon?series={series}").json()["items"]
    assert [reply["reply_id"] for reply in served] == [int(row["reply_id"]) for row in saved]


def test_a_set_lists_its_classes_and_every_link_opens(client, odd):
    assert "24 questions in 6 classes" in words(client, "/sets/1")
    assert len(rows(client, "/sets/1/questions.csv")) == 24
    for path in ("/sets", odd, f"{odd}/classes/x/y"):
        links = document(client, path).xpath("//main//a/@href")
        assert links and all(client.get(link).status_code == 200 for link in links), path


@pytest.mark.parametrize(
    "path",
    ["/sets/9", "/sets/1/classes/c9", "/sets/1/questions/c0-avalon?series=0", "/sets/1/questions/"],
)
def test_what_does_not_exist_is_not_found(client, path):
    assert client.get(path).status_code == 404


def test_the_methods_hold_every_code_and_every_rule(client):
    said = document(client, "/methods").xpath("//dl")[0].text_content()
    assert [code for code in Code if code.value not in said] == []
    languages = {rule.language for rule in rules()}
    pages = (document(client, f"/methods/rules?language={tag}") for tag in languages)
    assert {name for page in pages for name in page.xpath("//@id")} >= {r.id for r in rules()}
