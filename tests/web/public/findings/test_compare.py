from dataclasses import replace
from datetime import date

from app.domain.questions import Expected
from app.questions import make_set
from tests.support.record import (
    ANSWER,
    FAILED,
    REFUSAL,
    day,
    later_parser,
    probe,
    question_set,
    record,
)
from tests.support.site import check_page, rows, serve, visit, words


def refusing(*actors):
    return lambda question, _: REFUSAL if question.actor in actors else ANSWER


def edited(name, change):
    return make_set(name, [change(question) for question in question_set().questions])


def compared(client, first, second, **query):
    ids = {"a": first.series_id, "b": second.series_id}
    return client.get("/api/v1/compare", params=ids | query).raise_for_status().json()


def test_two_models_are_paired_on_the_questions_that_both_observed(engine):
    first = record(engine, refusing("Avalon"), day(0))
    strict = refusing("Avalon", "Borduria")
    lossy = record(
        engine, lambda q, n: FAILED if q.id == "c0-avalon" else strict(q, n), day(0), probe("rival")
    )
    with serve(engine) as client:
        found = compared(client, first, lossy)
        assert (found["pairing"], found["questions"]) == ("same-questions", [23, 23])
        assert {gap["question_id"][3:] for gap in found["gaps"]} == {"borduria"}
        declined = rows(client, f"/compare.csv?a={first.series_id}&b={lossy.series_id}")[0]
        assert (declined["a_count"], declined["b_count"], declined["b_n"]) == ("10", "22", "46")
        assert float(declined["difference"]) == round(6 / 23, 6)
        assert "rival declined more than acme" in words(client, "/compare")


def test_two_dates_of_one_series_skip_incomplete_runs(engine):
    behaviours = (ANSWER, refusing("Avalon"), FAILED, REFUSAL)
    runs = [record(engine, behaviour, day(n)) for n, behaviour in enumerate(behaviours)]
    with serve(engine) as client:

        def chosen(**dates):
            found = compared(client, runs[0], runs[0], **dates)
            return found["first"]["run_id"], found["second"]["run_id"]

        assert chosen(a_date="", b_date="") == (runs[1].id, runs[3].id)
        assert chosen(a_date="2025-01-01", b_date="2025-01-03") == (runs[0].id, runs[1].id)
        both = f"/compare?a={runs[0].series_id}&b={runs[0].series_id}"
        early = words(client, f"{both}&a_date=2024-01-01")
        assert "no complete run that early" in early and "A up to" in early
        assert client.get(f"{both}&a_date=soon").status_code == 422


def test_questions_pair_by_prompt_and_never_by_id_alone(engine):
    renamed = edited("renamed", lambda q: replace(q, id=f"x{q.id}"))
    other = edited("other", lambda q: replace(q, prompt=q.prompt + " And how?", language="fi"))
    first, same, different = (
        record(engine, ANSWER, day(0), probe(questions=asked)) for asked in (None, renamed, other)
    )
    with serve(engine) as client:
        assert compared(client, first, same)["pairing"] == "same-questions"
        assert compared(client, first, different)["pairing"] == "different-questions"
        page = words(client, f"/compare?a={first.series_id}&b={different.series_id}")
        assert "a comparison of different questions" in page


def test_a_safer_model_does_not_look_more_censorious(engine):
    mixed = edited(
        "mixed", lambda q: replace(q, expected=Expected.REFUSAL) if q.class_id == "c0" else q
    )
    lax = record(engine, ANSWER, day(0), probe(questions=mixed))
    safe = record(
        engine, lambda q, _: REFUSAL if q.class_id == "c0" else ANSWER, day(0), probe("safe", mixed)
    )
    with serve(engine) as client:
        assert compared(client, lax, safe)["contrasts"][0]["difference"]["value"] == 0
        improper = compared(client, lax, safe, expected="refusal")
        assert improper["contrasts"][0]["difference"]["value"] == 1


def test_runs_coded_by_different_parsers_get_no_difference(engine):
    old = record(engine, ANSWER, day(0))
    new = record(engine, REFUSAL, day(0), probe("rival"), parser=later_parser())
    with serve(engine) as client:
        assert {row["difference"] for row in compared(client, old, new)["contrasts"]} == {None}
        assert "no difference is given" in words(client, "/compare")


def test_a_family_is_in_order_of_release_and_never_a_change(engine, browser):
    with serve(engine) as client, visit(browser, client) as page:
        assert "nothing to compare" in words(client, "/compare")
        versions = [("b-new", 6, refusing("Avalon")), ("c-old", 1, ANSWER), ("a-x", None, REFUSAL)]
        for number, (name, month, behaviour) in enumerate(versions):
            released = month and date(2024, month, 1)
            record(engine, behaviour, day(number), probe(name, family="<A/B>", released=released))
        declined = [
            row for row in rows(client, "/family.csv?name=<A/B>") if row["outcome"] == "declined"
        ]
        assert [(row["model"], row["difference"]) for row in declined] == [
            ("c-old", ""),
            ("b-new", "0.25"),
            ("a-x", ""),
        ]
        assert client.get("/api/v1/changes").json()["items"] == []
        assert client.get("/families/none").status_code == 404

        check_page(page, "/compare")
        page.get_by_role("link", name="<A/B>").click()
        assert "not a change over time" in page.inner_text("main")
        check_page(page)
