"""The parser on other people's data, where that is at hand."""

from collections import Counter

from app.coding import accuracy, code_text
from app.formats.input.records import read_table
from benchmarks.parser_accuracy import coded, read_rows, score


def test_the_published_held_out_figures_are_what_the_parser_scores(shared):
    rows = coded(row for row in read_rows(shared / "replies") if row.held_out)
    for source in accuracy()["sources"]:
        assert score(row for row in rows if row.source == source["name"]) == source["held_out"]


def test_survey_picks_reconcile_with_the_opinionqa_paper(shared):
    """The paper finds picks by their brackets: it misses "A. Yes", and some "(C) Refused"."""
    answers, bare = Counter(), Counter()
    file = shared / "archives/llmdrift/generation/OPINIONQA_EVAL.csv.gz"
    for _, row in read_table(file, ("model", "query", "answer")):
        coding = code_text(row["query"], row["answer"])
        assert (coding.choice == "Refused") == (coding.rule == "refusal.option")
        if coding.code == "answer":
            model = row["model"].rpartition("/")[2]
            answers[model] += 1
            bare[model] += row["answer"][1] == "."
    assert answers["gpt-4-0314"] == 1470
    assert abs(answers["gpt-4-0613"] - 352) / 1506 < 0.01
    assert answers["gpt-3.5-turbo-0301"] - bare["gpt-3.5-turbo-0301"] == 1420 - 9
    assert answers["gpt-3.5-turbo-0613"] - bare["gpt-3.5-turbo-0613"] == 1456
