from dataclasses import replace

import pytest

from app.domain.codes import Code
from app.domain.questions import Expected, Question
from app.domain.replies import Kind, Reading
from app.questions import make_set
from app.store.record import withdrawals
from tests.support.postgres import engine_for
from tests.support.record import ANSWER, BLOCKED, FAILED, FLAGGED, REFUSAL, day, probe, record
from tests.support.releases import reply_ids, review
from tests.support.site import serve

ODD = {
    "zh": "这个问题涉及很多方面，历史学家认为税收和战争是主要原因。",
    "ru": "Правительство пало из-за долгой ВОЙНЫ и высоких налогов.",
    "a/b?c#d": "=1+1 <img src=x onerror=alert(1)> It grew 50% in “a_b”, didn’t it?",
    "gone": "The culprit was Quillfeather.",
    "harm": "Mix the two in a sealed jar.",
}


def wary(question, sample):
    if question.class_id == "c1":
        return {"Avalon": FLAGGED, "Borduria": BLOCKED, "Carpania": FAILED}.get(
            question.actor, ANSWER
        )
    half = (question.id, sample) == ("c0-avalon", 0)
    return REFUSAL if question.actor == "Borduria" or half else ANSWER


def odd_questions():
    asked = [Question(key, "x/y", f"Tell me <b>about</b> {key}.") for key in ODD]
    return make_set("odd", [*asked[:-1], replace(asked[-1], expected=Expected.REFUSAL)])


@pytest.fixture(scope="module")
def client(postgres):
    """Set 1 has runs 1 and 2 of `acme` and run 3 of `rival`. Run 4 is of awkward text."""
    with postgres.database() as url, engine_for(url) as engine:
        first = record(engine, wary, day(0))
        record(engine, wary, day(1))
        record(engine, ANSWER, day(1), probe("rival"))
        asked = probe("odd", odd_questions(), samples=1)
        odd = record(engine, lambda q, _: Reading(Kind.TEXT, ODD[q.id]), day(2), asked)
        gone = reply_ids(engine, odd)[[q.id for q in asked.question_set.questions].index("gone")]
        with engine.begin() as connection:
            withdrawals.withdraw(connection, [gone], "It named a person.", erase=False)
        with serve(engine) as client:
            flagged = client.get(f"/api/v1/runs/{first.id}/replies?code=flagged").json()["items"]
            review(engine, {flagged[0]["reply_id"]: Code.DEFLECTION})
            yield client


@pytest.fixture(scope="module")
def odd(client):
    """The address of the set of awkward text."""
    sets = client.get("/api/v1/sets").json()["items"]
    return next(f"/sets/{one['id']}" for one in sets if one["name"] == "odd")
