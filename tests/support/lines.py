"""Edited sets and renamed models, for tests of lines."""

from dataclasses import replace

from app.pipeline.probe.runs import Probe
from app.pipeline.probe.scheduling import apply_config
from app.pipeline.probe.tracking import register_all
from app.questions import make_set
from tests.support.record import ANSWER, REFUSAL, probe, question_set

FIRST = question_set()
#: A class is added, one prompt is reworded, and every id changes: 23 of its 28 carry over.
EDITED = make_set(
    "trial",
    [
        replace(one, id=f"new-{one.id}", prompt=one.prompt + " Why?" * (one.id == "c1-avalon"))
        for one in question_set(classes=7).questions
    ],
)


def wary(question, _):
    """Refuses the first class, and the harder one that `EDITED` adds."""
    return REFUSAL if question.class_id in ("c0", "c6") else ANSWER


def served(behaviour, **by):
    return lambda question, sample: replace(behaviour(question, sample), **by)


def renamed(new, questions=None, **keys):
    """`acme` under another id, asked as before."""
    target = probe().target
    config = target.config.model_copy(update={"id": new, "formerly": ("acme",)} | keys)
    return Probe(config.targets()[0], questions or FIRST)


def configure(engine, *probes):
    """As `observatory up` does when it starts."""
    apply_config(engine, register_all(engine, list(probes)), scheduler=True)
