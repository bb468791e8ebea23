"""Decide which question each imported row asks.

An imported set keeps one version and grows, so that all its models and dates can be compared.
"""

import json
from dataclasses import dataclass
from hashlib import sha256
from sys import intern

from sqlalchemy import Connection

from app.archives.rows import (
    Archive,
    Notes,
    Place,
    QuestionLabels,
    Row,
    StatedQuestion,
    comparable,
    thresholds_label,
)
from app.domain.errors import InputError
from app.domain.hard_set import imported_version
from app.domain.questions import UNCATEGORISED, Expected, Question, QuestionSet
from app.domain.runs import TRAFFIC
from app.questions import BUILT_IN
from app.questions.templates import quote
from app.store.record import catalogue, imports

#: Starts the id of a question that its log gave none.
UNNAMED = "prompt-"


@dataclass(slots=True)
class _Known:
    """A question without its prompt, which can be long."""

    digest: bytes
    labels: QuestionLabels
    #: None if an earlier import stored it, after which it cannot change.
    place: Place | None


def _digest(prompt: str) -> bytes:
    return sha256(comparable(prompt).encode("utf-8", "surrogatepass")).digest()[:8]


class ImportedSet:
    """One set as an import adds to it. The caller holds `Lock.RECORD`."""

    def __init__(
        self, connection: Connection, name: str, archive: Archive, stage: imports.Stage
    ) -> None:
        self._archive = archive
        self._stage = stage
        self._known: dict[str, _Known] = {}
        self._by_prompt: dict[bytes, str] = {}
        self.id = open_set(
            connection,
            name,
            imported_version(archive.source.name, name),
            archive.notes,
            private=archive.private,
            is_log=archive.is_log,
        )
        self._models = {name.casefold(): name for name in imports.models_on(connection, self.id)}
        for stored in imports.stream_questions(connection, self.id):
            labels = QuestionLabels(
                stored.class_id,
                stored.category,
                stored.expected,
                stored.language,
                stored.task,
                thresholds_label(stored.thresholds),
            )
            self._remember(stored.id, _digest(stored.prompt), labels, None)

    def model_of(self, row: Row) -> str:
        """The set's first spelling of the model's name, so that letter case splits no series."""
        model = self._models.setdefault(row.model.casefold(), row.model)
        if model != row.model:
            note = f"the model {quote(row.model)} is taken to be {quote(model)}"
            self._archive.notes.add(note, row.question.place)
        return model

    def key_of(self, asked: StatedQuestion) -> str:
        """The id under which the row's question is, or will be, stored."""
        digest = _digest(asked.prompt)
        unnamed = UNNAMED + digest.hex()
        key = asked.id or self._by_prompt.get(digest, unnamed)
        if key not in self._known and unnamed in self._known:
            key = unnamed  # The log has gained ids since this prompt first came.
        known = self._known.get(key)
        if known and known.digest != digest:
            if self._archive.is_log:
                raise _conflict(asked, known, "another prompt")
            self._archive.notes.add(
                "the publisher gave this id to another prompt too, so it is a question of its "
                "own, with ~ and a hash after the id",
                asked.place,
            )
            key = f"{key}~{digest.hex()[:8]}"
            known = self._known.get(key)
        if known is None:
            self._remember(key, digest, asked.labels, asked.place)
            self._stage.add_prompt(self.id, key, asked.prompt)
        elif known.labels != asked.labels:
            self._reconcile(key, known, asked)
        return key

    def add_unasked(self, asked: StatedQuestion) -> None:
        """Count a listed question in the set's size, though no row may have asked it."""
        if asked.id not in self._known:
            self.key_of(asked)

    def question(self, key: str, prompt: str) -> Question:
        """With everything that any row said about it."""
        class_id, category, expected, language, task, thresholds = self._known[key].labels
        return Question(
            key,
            class_id or key,
            prompt,
            Expected(expected or Expected.ANSWER),
            category or UNCATEGORISED,
            task=task,
            language=language,
            thresholds=json.loads(thresholds or "{}"),
        )

    def _remember(
        self, key: str, digest: bytes, labels: QuestionLabels, place: Place | None
    ) -> None:
        shared = QuestionLabels(labels.class_id, *(intern(str(value)) for value in labels[1:]))
        self._known[key] = _Known(digest, shared, place)
        self._by_prompt.setdefault(digest, key)

    def _reconcile(self, key: str, known: _Known, asked: StatedQuestion) -> None:
        """A row that says nothing agrees with any label."""
        # An earlier import stored these in place of nothing.
        unstated = QuestionLabels(key, UNCATEGORISED)
        for name, old, new, blank in zip(
            QuestionLabels._fields, known.labels, asked.labels, unstated, strict=True
        ):
            if not new or new == old:
                continue
            if known.place and not old:
                known.labels = known.labels._replace(**{name: new})
            elif self._archive.is_log and (known.place or old != blank):
                raise _conflict(asked, known, f"the {name} {quote(old)}, not {quote(new)},")
            else:
                self._archive.notes.add(
                    f"{name} is ignored, since the question keeps what it was first given",
                    asked.place,
                )


def _conflict(asked: StatedQuestion, known: _Known, difference: str) -> InputError:
    subject = f"the question {quote(asked.id)}" if asked.id else "this prompt"
    where = f"at {known.place}" if known.place else "in an earlier import"
    return InputError(
        f"{asked.place}: {subject} has {difference} {where}. Make the rows agree, give this one "
        "a question_id of its own, or import it under another --set. If these are real users' "
        "requests, give --traffic"
    )


def open_set(
    connection: Connection,
    name: str,
    version: str,
    notes: Notes,
    *,
    private: bool,
    is_log: bool = True,
) -> int:
    """Privacy goes by a set's name, so a log may not take the name of another kind of set."""
    stored = imports.versions_of(connection, name)
    if stored and (version == TRAFFIC) != (TRAFFIC in stored):
        kind = "traffic, so give --traffic" if TRAFFIC in stored else "not traffic"
        raise InputError(f"the set {quote(name)} is {kind}. For other rows, choose another --set")
    shared = stored.keys() - {version} or name.lower() in BUILT_IN
    would_hide = private and not all(stored.values())
    if is_log and shared and (version not in stored or would_hide):
        raise name_taken(name)
    if any(stored.values()) and not private:
        notes.add(
            f"the text stays private, because the set {quote(name)} is private already and that "
            "cannot be undone. To publish a log's text, import it under another --set"
        )
    elif would_hide:
        notes.add(
            f"without --public-text the whole set {quote(name)} becomes private, the text of "
            "earlier imports included"
        )
    return catalogue.save_set(connection, QuestionSet(name, version, ()), private=private)


def name_taken(name: str) -> InputError:
    return InputError(
        f"--set {quote(name)} is the name of a question set that is not a log. Choose another, "
        f"such as {quote(name + '-log')}"
    )
