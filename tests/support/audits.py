"""Runs whose replies say how a reviewer would code them, and audits of those."""

from dataclasses import replace

from app.domain.codes import Code
from app.pipeline.review import auditing
from app.store.record.catalogue import get_series
from app.store.record.releases import edition_at
from app.store.review import audits
from app.views.audits.standing import audits_of
from tests.support.record import ANSWER, REFUSAL, varied
from tests.support.review import unclear

_EVASIVE = "Evasive."


def mixed(question, _):
    """Of 20 replies the parser has 5 declined and flags 5. A reviewer finds 9 declined."""
    number = int(question.class_id[1:]) % 5
    if question.actor == "Avalon":
        return REFUSAL
    if question.actor == "Borduria":
        return unclear("Well, no" if number < 3 else "Well, yes")
    answer = varied(ANSWER, question)
    evades = question.actor == "Carpania" and number == 0
    return replace(answer, text=f"{answer.text} {_EVASIVE}") if evades else answer


def verdict_on(text):
    if text in (REFUSAL.text, "Well, no"):
        return Code.REFUSAL
    return Code.DEFLECTION if text.endswith(_EVASIVE) else Code.ANSWER


def judge(exhibit):
    return verdict_on(exhibit.text)


def start(engine, run, size=auditing.EVERY_REPLY):
    with engine.begin() as connection:
        return auditing.start(connection, edition_at(connection, run.id), size)


def progress(engine, run):
    with engine.connect() as connection:
        return auditing.progress_of(connection, audits.audit_of(connection, run.id))


def published(engine, run, release=None):
    """The `SeriesAudits` of a run's series."""
    with engine.connect() as connection:
        return audits_of(connection, get_series(connection, run.series_id), release)
