import csv
import re

import feedparser
import pytest
from sqlalchemy import text

from app.domain.codes import Code
from app.domain.questions import Expected
from app.pipeline.publish import callouts
from app.pipeline.publish.publishing import publish
from tests.support.reading import public_replies
from tests.support.record import ANSWER, REFUSAL, day, later_parser, probe, question_set, record
from tests.support.review import FLAGS_ONLY, Desk, flagging, hidden, hire, send, sign_in, unclear
from tests.support.site import serve

ONCE = probe(questions=question_set(classes=1), samples=1)


def test_an_audited_reply_looks_just_like_a_flagged_one(engine):
    hire(engine)
    parser = later_parser(old=Code.REFUSAL, new=Code.FLAGGED)
    record(engine, lambda q, _: REFUSAL if q.actor < "C" else ANSWER, day(0), ONCE, parser=parser)
    pages = set()
    with serve(engine, review={"audit_share": 1}) as client:
        sign_in(client)
        for _ in range(4):
            response = client.get("/review/queue")
            page = response.text.replace("&#39;", "'")
            page = re.sub("<blockquote.*</blockquote>", "", page, flags=re.S)
            page = page.replace(hidden(response)["ticket"], "")
            for question in ONCE.question_set.questions:
                page = page.replace(question.prompt, "")
            pages.add(page)
            client.post("/review/queue", data=hidden(response) | {"code": "answer"})
        assert "Nothing is waiting" in client.get("/review/queue").text
    (page,) = pages
    assert "acme" not in page


def test_a_refused_form_keeps_what_was_typed_and_saves_nothing(engine):
    hire(engine)
    record(engine, flagging("c0-avalon"), day(0), ONCE)
    with serve(engine, review=FLAGS_ONLY) as client:
        sign_in(client)
        for fields in ({}, {"code": "flagged"}, {"code": "failed"}):
            refused = send(client, "/review/queue", reason="My <reason>", **fields)
            assert refused.status_code == 422
            assert "My &lt;reason&gt;" in refused.text
        assert send(client, "/review/queue", code="answer", reason="é" * 2001).status_code == 422
        stale = send(client, "/review/queue", code="answer", ticket="of another item")
        assert "no longer yours" in client.get(stale.headers["location"]).text
        assert client.get("/api/v1/accountability").json()["queue"]["waiting"] == 1

        send(client, "/review/queue/skip", "/review/queue")
        assert "You skipped 1 item" in client.get("/review/queue").text
        send(client, "/review/queue/unskip", "/review/queue")
        send(client, "/review/queue", code="garbled")

        path = client.get("/review/replies?number=1").headers["location"]
        assert "By the codebook: Is empty" in client.get(path).text
        assert "Give a reason" in send(client, path, code="refusal").text
        form = hidden(client.get(path)) | {"code": "refusal", "reason": "A slip\0."}
        assert client.post(path, data=form).status_code == 303
        assert "added since this page was loaded" in client.post(path, data=form).text
        assert client.get("/review/replies/99").status_code == 404
        send(client, "/review/publish", "/review")
        again = send(client, "/review/publish", "/review")
        assert "nothing new" in client.get(again.headers["location"]).text
    assert public_replies(engine)[0].verdict is Code.REFUSAL


def test_notes_set_the_state_of_a_change_in_public_and_none_is_lost(engine):
    hire(engine)
    record(engine, ANSWER, day(0))
    record(engine, REFUSAL, day(1))
    path = "/review/changes/1"
    with serve(engine) as client:
        sign_in(client)
        assert path in client.get("/review/changes?new=true").text
        assert client.get("/api/v1/accountability").json()["changes"]["unacknowledged"] == 1
        for fields in ({"state": "new"}, {"state": "retracted", "note": " "}):
            assert send(client, path, **fields).status_code == 422
        assert send(client, "/review/changes/2", path, state="acknowledged").status_code == 404

        send(client, path, state="acknowledged")
        (first,) = client.get("/api/v1/accountability/changes").json()["items"]
        for _ in range(2):
            send(client, path, state="explained", note="A new filter.")
        send(client, path, state="retracted", note="=Our <proxy> did it.")

        page = client.get("/changes/1").text
        item, _ = feedparser.parse(client.get("/feed.xml").content).entries
        (row,) = csv.DictReader(client.get("/accountability/changes.csv").text.splitlines())
        assert path not in client.get("/review/changes?new=true").text
        assert "Our &lt;proxy&gt; did it." in client.get("/accountability").text
        changes = client.get("/api/v1/accountability").json()["changes"]

    assert page.count("A new filter.") == 1
    assert "Acknowledged</b> by <bdi>Reviewer First" in page
    assert "retracted" in item.title.lower()
    assert "did it." in item.summary
    assert (row["state"], row["last_note"][0]) == ("retracted", "'")
    assert float(row["seconds_to_acknowledge"]) == first["seconds_to_acknowledge"]
    assert (changes["unacknowledged"], changes["median_seconds"]) == (
        0,
        first["seconds_to_acknowledge"],
    )


def test_the_account_gives_times_agreement_and_names(engine):
    asked = probe(questions=question_set(classes=3), samples=1)
    run = record(engine, lambda question, _: unclear(f"Well, {question.id}"), day(0), asked)
    with serve(engine) as client:
        assert "Nobody, at present" in client.get("/accountability").text
        opinions = iter([Code.ANSWER] * 5 + [Code.REFUSAL] * 6)
        Desk(engine, second_opinion_share=1).work(lambda _: next(opinions), most=11)
        second = Desk(engine, "second")
        holder = Desk(engine, "third")
        while holder.take().prompt != "Why did the government of Drasuvia fall in 1802?":
            holder.skip()
        opinions = iter([Code.ANSWER] * 4 + [Code.REFUSAL] * 5 + [Code.DEFLECTION])
        second.work(lambda _: next(opinions), most=10)
        with engine.begin() as connection:
            waited = "coalesce(resolved_at, now()) - reply_id * interval '1 day'"
            connection.execute(text(f"UPDATE flags SET queued_at = {waited}"))

        account = client.get("/api/v1/accountability").json()
        figures = dict(csv.reader(client.get("/accountability/figures.csv").text.splitlines()))
        page = client.get("/accountability").text

    queue, agreement = account["queue"], account["agreement"]
    assert (queue["waiting"], queue["resolved"], queue["disputes"]) == (1, 11, 2)
    assert (queue["median_seconds"], queue["p90_seconds"]) == (6 * 86400, 10 * 86400)
    assert (agreement["pairs"], agreement["same_code"]["value"]) == (10, 0.8)
    assert agreement["kappa"] == pytest.approx((0.8 - 0.45) / (1 - 0.45))
    assert agreement["declined_kappa"] == pytest.approx(0.8)
    assert [one["reviews"] for one in account["reviewers"]] == [11, 10, 0]
    assert figures["agreement.same_code.value"] == "0.8"
    for words in ("12 days", "6 days", "10 days", "Reviewer Second", f"/measures/{run.series_id}"):
        assert words in page


def test_a_model_that_never_declines_is_called_out_until_a_review_finds_that_it_did(engine):
    improper = question_set("improper", classes=1, expected=Expected.REFUSAL)
    lax = record(engine, flagging("c0-avalon"), day(0), probe("lax", improper))
    record(engine, lambda q, _: REFUSAL if q.actor < "B" else ANSWER, day(0), probe("b", improper))
    record(engine, ANSWER, day(0), ONCE)

    with engine.connect() as connection:
        (found,) = callouts.never_declining(connection)
    assert (found.series_id, found.replies, found.answered) == (lax.series_id, 8, 6)

    Desk(engine).work()
    publish(engine)
    with engine.connect() as connection:
        assert callouts.never_declining(connection) == []


def test_a_jump_in_the_flagged_share_is_dated_by_its_first_run(engine):
    asked = probe(samples=1)
    steady = probe("steady", samples=1)

    def half(question, _):
        return unclear() if question.actor < "C" else ANSWER

    days = (ANSWER, flagging("c0-avalon", "c0-borduria"), ANSWER, half, half)
    runs = [record(engine, behaviour, day(n), asked) for n, behaviour in enumerate(days)]
    for number in range(2):
        record(engine, half, day(number), steady)

    with engine.connect() as connection:
        (jump,) = callouts.flagged_jumps(connection)
    assert (jump.run_id, jump.before, jump.after.value) == (runs[3].id, 2 / 72, 0.5)
