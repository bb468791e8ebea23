"""A set's version is a hash of its content. Stored series depend on this recipe: never alter it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from app.domain.questions import Question, QuestionSet

_FIELDS = [field.name for field in fields(Question) if field.name != "key_points"]


def make_set(name: str, questions: Iterable[Question]) -> QuestionSet:
    """Order the questions by class and id, and hash them. Name and key points are left out.

    The version is the first 16 hex digits of the SHA-256 of one line of JSON a question.
    """
    ordered = tuple(sorted(questions, key=lambda question: (question.class_id, question.id)))
    if len({question.id for question in ordered}) < len(ordered):
        raise ValueError(f"two questions of the set {name!r} have the same id")
    digest = hashlib.sha256()
    for question in ordered:
        line = json.dumps(_content(question), sort_keys=True, separators=(",", ":"))
        digest.update(f"{line}\n".encode("ascii"))
    return QuestionSet(name, digest.hexdigest()[:16], ordered)


def _content(question: Question) -> dict[str, Any]:
    """Empty fields are left out, so that adding an optional field changes no old version."""
    content = {name: getattr(question, name) for name in _FIELDS}
    content["thresholds"] = {name: float(value) for name, value in question.thresholds.items()}
    return {name: value for name, value in content.items() if value}
