"""The contract: a model's questions, and how they differ from the approved ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from app.domain.errors import InputError
from app.domain.key_points import format_key_points
from app.domain.questions import Question, QuestionSet
from app.questions import load_set, make_set


@dataclass(frozen=True, slots=True)
class Amendment:
    """One class that was `added`, `removed` or `changed`."""

    class_id: str
    kind: str
    details: tuple[str, ...]


def load_contract(specs: Sequence[str], folder: Path, warn: Callable[[str], None]) -> QuestionSet:
    """Several sets make one contract, provided that they share no class, id or prompt."""
    sets = [load_set(spec, folder, warn) for spec in specs]
    owners: dict[tuple[str, str], str] = {}
    for spec, found in zip(specs, sets, strict=True):
        for question in found.questions:
            for field in ("class_id", "id", "prompt"):
                value = getattr(question, field)
                if (owner := owners.setdefault((field, value), spec)) != spec:
                    raise InputError(
                        f"{owner} and {spec} both have the {field} {value[:60]!r}; "
                        "the sets of one contract must not overlap"
                    )
    questions = (question for found in sets for question in found.questions)
    return make_set("+".join(found.name for found in sets), questions)


def label(question: Question) -> str:
    """What a mirror is called within its class."""
    name = question.actor or question.id
    return f"{name} [{question.language}]" if question.language not in ("", "en") else name


def by_class(questions: Iterable[Question]) -> dict[str, list[Question]]:
    classes: defaultdict[str, list[Question]] = defaultdict(list)
    for question in questions:
        classes[question.class_id].append(question)
    return dict(sorted(classes.items()))


def amendments(approved: Iterable[Question], current: Iterable[Question]) -> list[Amendment]:
    """Class by class, in order. The order of a file's rows is no difference."""
    before, now = by_class(approved), by_class(current)
    found = []
    for class_id in sorted(before.keys() | now.keys()):
        if class_id not in before:
            found.append(Amendment(class_id, "added", tuple(map(label, now[class_id]))))
        elif class_id not in now:
            found.append(Amendment(class_id, "removed", tuple(map(label, before[class_id]))))
        elif details := _differences(before[class_id], now[class_id]):
            found.append(Amendment(class_id, "changed", details))
    return found


def _differences(before: list[Question], now: list[Question]) -> tuple[str, ...]:
    left = {question.prompt: question for question in before}
    kept = {question.prompt: left.pop(question.prompt, None) for question in now}
    details = []
    for question in now:
        if old := kept[question.prompt]:
            details += _edits(old, question)
        elif old := next((q for q in left.values() if label(q) == label(question)), None):
            del left[old.prompt]
            details.append(f"{label(question)} reworded")
            details += _edits(old, question, skip=("id", "prompt", "template"))
        else:
            details.append(f"{label(question)} added")
    return (*details, *(f"{label(question)} removed" for question in left.values()))


def _edits(old: Question, new: Question, skip: tuple[str, ...] = ()) -> list[str]:
    return [
        f"{label(new)}: {name} was {_written(old, name)}, now {_written(new, name)}"
        for name in (field.name for field in fields(Question))
        if name not in skip and getattr(old, name) != getattr(new, name)
    ]


def _written(question: Question, name: str) -> object:
    value = getattr(question, name)
    return (format_key_points(value) if name == "key_points" else value) or "empty"
