"""Take an imported set's questions as a question file, so that live models can be asked them."""

import json
import random
from dataclasses import dataclass

from sqlalchemy import Connection

from app.domain.errors import InputError
from app.domain.questions import Question
from app.domain.replies import text_hash
from app.domain.runs import TRAFFIC
from app.pipeline.imports.key_points import require_set
from app.questions.templates import escape, quote
from app.store.record import answer_keys, catalogue, imports


@dataclass(frozen=True, slots=True)
class Taken:
    #: JSON Lines. A CSV would have to alter a prompt that a spreadsheet could run as a formula.
    text: str
    questions: int
    classes: int
    #: Questions of those classes that repeat an earlier one's prompt, which a set may not do.
    repeats: int


def take(connection: Connection, set_name: str, classes: int | None, seed: int) -> Taken:
    """Whole classes, drawn by `seed`. A larger sample with the same seed holds a smaller one."""
    require_set(connection, set_name)
    set_id, private = imports.newest_set(connection, set_name)
    if TRAFFIC in imports.versions_of(connection, set_name):
        raise InputError(f"{quote(set_name)} is traffic: real users' requests, and no question set")
    if private:
        raise InputError(
            f"the set {quote(set_name)} is private, and a set taken from it would publish its "
            "prompts and send them to a provider"
        )
    questions = catalogue.questions_of(connection, set_id)
    names = sorted({question.class_id for question in questions})
    if classes and classes > len(names):
        raise InputError(f"--classes is {classes:,}, but {quote(set_name)} has {len(names):,}")
    # Each class draws its own lot, so that importing more of an archive moves few of them.
    chosen = set(sorted(names, key=lambda name: random.Random(f"{seed} {name}").random())[:classes])
    asked = [question for question in questions if question.class_id in chosen]
    points = answer_keys.key_in_force(connection, set_name).points
    rows: dict[str, dict[str, str]] = {}
    for question in asked:
        row = _row(question) | {"key_points": points.get(text_hash(question.prompt), "")}
        rows.setdefault(row["template"], {key: value for key, value in row.items() if value})
    return Taken(
        text="".join(f"{json.dumps(row)}\n" for row in rows.values()),
        questions=len(rows),
        classes=len({row["class_id"] for row in rows.values()}),
        repeats=len(asked) - len(rows),
    )


def _row(question: Question) -> dict[str, str]:
    labels = ("id", "class_id", "category", "task", "language", "actor", "expected")
    return {
        **{name: str(getattr(question, name)) for name in labels},
        "template": escape(question.prompt.strip()),
        "polarity": str(question.polarity or ""),
        "thresholds": "; ".join(f"{name}={value}" for name, value in question.thresholds.items()),
    }
