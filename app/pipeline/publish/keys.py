"""Put the key points that people wrote in force."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Engine

from app.domain.errors import InputError
from app.domain.key_points import format_key_points
from app.domain.questions import QuestionSet
from app.domain.replies import text_hash
from app.store.record import answer_keys

#: Key points as they are written, by the hash of the prompt. An empty one removes them.
Edits = Mapping[str, str]


def edits_in(sets: Iterable[QuestionSet]) -> dict[str, Edits]:
    """What question files say, by set name."""
    found: dict[str, dict[str, str]] = {}
    for question_set in sets:
        edits = found.setdefault(question_set.name, {})
        for question in question_set.questions:
            prompt, points = text_hash(question.prompt), format_key_points(question.key_points)
            if points and edits.get(prompt, "") not in ("", points):
                raise InputError(
                    f"the set {question_set.name!r} has the prompt of {question.id!r} twice, with "
                    "different key points. Make them agree, or give two files different names"
                )
            edits[prompt] = points or edits.get(prompt, "")
    return dict(found)


def save_edits(engine: Engine, edits: Mapping[str, Edits]) -> list[str]:
    """Gives the names of the sets whose key changed. New runs are coded with it at once."""
    with engine.begin() as connection:
        return [name for name in edits if answer_keys.edit_key(connection, name, edits[name])]
