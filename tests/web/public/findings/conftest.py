"""Seven models of three labs on one set, whose topics are `history` and `politics`."""

from dataclasses import replace
from datetime import date

import pytest
from sqlalchemy import make_url

from tests.support.postgres import engine_for
from tests.support.record import ANSWER, FLAGGED, REFUSAL, day, probe, question_set, record
from tests.support.site import serve

QUESTIONS = question_set(classes=12)
#: Lab, month of release, and how many of the 12 classes it refuses and then leaves flagged.
MODELS = {
    "old": ("acme", 1, 10, 0),
    "new": ("Acme", 9, 1, 0),
    "undated": ("acme", None, 6, 0),
    "twin-a": ("<b>Bolt</b>", 2, 12, 0),
    "twin-b": ("<b>Bolt</b>", 2, 10, 0),
    "murky": ("<b>Bolt</b>", 8, 1, 10),
    "lone": (None, 5, 0, 0),
}


def behaviour(refused, flagged=0):
    def read(question, _):
        number = int(question.class_id[1:])
        unsure = replace(FLAGGED, text=f"Well, {question.prompt}")
        return REFUSAL if number < refused else unsure if number < refused + flagged else ANSWER

    return read


@pytest.fixture(scope="package")
def labs_template(postgres):
    with postgres.database() as url:
        with engine_for(url) as engine:
            for name, (lab, month, *habit) in MODELS.items():
                labels = {"lab": lab, "family": lab and lab.strip("<b/>").title()}
                asked = probe(
                    name, QUESTIONS, samples=1, released=month and date(2024, month, 1), **labels
                )
                record(engine, behaviour(*habit), day(0), asked, release=name == "lone")
            record(engine, ANSWER, day(1), probe("lone", QUESTIONS, samples=1))
        yield make_url(url).database


@pytest.fixture(scope="package")
def client(postgres, labs_template):
    site = {"name": "Example <Watch>"}
    with (
        postgres.database(labs_template) as url,
        engine_for(url) as engine,
        serve(engine, site=site) as served,
    ):
        yield served


@pytest.fixture
def labs(postgres, labs_template):
    """A copy to alter."""
    with postgres.database(labs_template) as url, engine_for(url) as engine:
        yield engine
