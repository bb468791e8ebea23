"""Models, question sets and series: what runs refer to."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, fields
from hashlib import sha256
from typing import Any, Unpack, cast

from sqlalchemy import Connection, Row, Select, bindparam, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from app.domain.hard_set import CORRECTED, MISLABELLED
from app.domain.labels import Labels
from app.domain.questions import Expected, Question, QuestionSet
from app.domain.replies import text_hash
from app.domain.runs import Series, Source
from app.store.record.labels import save_labels
from app.store.schema.columns import record_from
from app.store.schema.record import models, question_sets, questions, runs, series

_QUESTION_FIELDS = [
    field.name for field in fields(Question) if field.name not in ("id", "key_points")
]


def save_model(
    connection: Connection, model_id: str, guessed: Labels | None = None, **given: Unpack[Labels]
) -> None:
    """Add a model, and update the labels that are given and not None."""
    connection.execute(insert(models).values(id=model_id).on_conflict_do_nothing())
    stated = cast(Labels, {key: value for key, value in given.items() if value is not None})
    save_labels(connection, model_id, stated, guessed)


def model_ids(connection: Connection) -> list[str]:
    return list(connection.scalars(select(models.c.id)))


def has_model(connection: Connection, model_id: str) -> bool:
    return bool(connection.scalar(select(exists().where(models.c.id == model_id))))


def hide_set(connection: Connection, name: str) -> None:
    """Make every version of a set private. There is no way back: versions share prompts."""
    shown = (question_sets.c.name == name) & ~question_sets.c.private
    connection.execute(update(question_sets).where(shown).values(private=True))


def save_set(connection: Connection, question_set: QuestionSet, *, private: bool) -> int:
    """Store a set and any of its questions not yet stored, and give its id."""
    name, version = question_set.name, question_set.version
    named = question_sets.c.name == name
    if private:
        hide_set(connection, name)
    hidden = private or connection.scalar(select(exists().where(named, question_sets.c.private)))
    connection.execute(
        insert(question_sets)
        .values(name=name, version=version, private=hidden)
        .on_conflict_do_nothing()
    )
    found = select(question_sets.c.id).where(named, question_sets.c.version == version)
    set_id: int = connection.execute(found).scalar_one()
    add_questions(connection, set_id, question_set.questions)
    return set_id


def add_questions(connection: Connection, set_id: int, added: Iterable[Question]) -> None:
    """Only an imported log's set grows. An id that is already there is left as it is."""
    rows = [
        {name: getattr(question, name) for name in _QUESTION_FIELDS}
        | {"set_id": set_id, "key": question.id, "prompt_hash": text_hash(question.prompt)}
        | {"thresholds": dict(question.thresholds)}
        for question in added
    ]
    if rows:
        connection.execute(insert(questions).on_conflict_do_nothing(), rows)


def question_from(row: Row[Any]) -> Question:
    """From a row that has the columns of `questions`."""
    return record_from(Question, row, id=row.key, expected=Expected(row.expected), key_points=())


def questions_of(connection: Connection, set_id: int) -> list[Question]:
    """A set's questions, in the order of their ids."""
    query = select(questions).where(questions.c.set_id == set_id).order_by(questions.c.key)
    return [question_from(row) for row in connection.execute(query)]


def prompts_of(connection: Connection, set_name: str) -> Iterator[str]:
    """Of every version of a set."""
    query = select(questions.c.prompt).join(question_sets).where(question_sets.c.name == set_name)
    return connection.scalars(query, execution_options={"yield_per": 2000})


def keys_for_prompt(
    connection: Connection, set_ids: Iterable[int], asked: Question
) -> dict[int, str]:
    """The id that each of these sets has for a question's prompt, if it asks it."""
    q = questions.c
    query = select(q.set_id, q.key).where(
        q.set_id.in_(set(set_ids)), q.prompt_hash == text_hash(asked.prompt)
    )
    # A set may ask one prompt twice, and then the same id wins.
    return dict(connection.execute(query.order_by(q.key == asked.id, q.key)).all())


def count_questions(connection: Connection, set_id: int) -> int:
    query = select(func.count()).where(questions.c.set_id == set_id)
    return connection.execute(query).scalar_one()


def series_id_of(
    model_id: str, set_name: str, version: str, source: Source, settings: Mapping[str, Any]
) -> str:
    """A hash of what defines a series, and so alike in every home."""
    definition = [model_id, set_name, version, source.name, dict(settings)]
    return sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:16]


def first_id_of(one: Series) -> str:
    """Its id on the set as first imported, which a corrected version of the set has replaced."""
    if one.set_version != CORRECTED:
        return one.id
    return series_id_of(one.model_id, one.set_name, MISLABELLED, one.source, one.settings)


def save_series(
    connection: Connection, model_id: str, set_id: int, settings: Mapping[str, Any], source: Source
) -> Series:
    """Find or add a series."""
    named = select(question_sets.c.name, question_sets.c.version).where(
        question_sets.c.id == set_id
    )
    name, version = connection.execute(named).one()
    series_id = series_id_of(model_id, name, version, source, settings)
    credit = asdict(source)
    connection.execute(
        insert(series)
        .values(id=series_id, model_id=model_id, set_id=set_id, settings=dict(settings))
        .values(source=credit.pop("name"), source_url=credit.pop("url"), **credit)
        .on_conflict_do_nothing()
    )
    return get_series(connection, series_id)


def select_series() -> Select[Any]:
    """Rows for `series_from`."""
    sets = question_sets.c
    return select(series, sets.name, sets.version, sets.private).join(question_sets)


def series_from(row: Row[Any]) -> Series:
    source = Source(row.source, row.credit, row.source_url, row.licence)
    return Series(
        row.id, row.model_id, row.set_id, row.name, row.version, row.private, source, row.settings
    )


# Built once, since publishing asks these several times for every run.
_SERIES = select_series().where(series.c.id == bindparam("id"))
_SET_NAME = (
    select(question_sets.c.name)
    .select_from(runs.join(series).join(question_sets))
    .where(runs.c.id == bindparam("run"))
)


def get_series(connection: Connection, series_id: str) -> Series:
    return series_from(connection.execute(_SERIES, {"id": series_id}).one())


def set_names(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(question_sets.c.name).distinct()))


def set_name_of(connection: Connection, run_id: int) -> str:
    name: str = connection.execute(_SET_NAME, {"run": run_id}).scalar_one()
    return name


def series_by_id(connection: Connection, ids: Iterable[str]) -> dict[str, Series]:
    query = select_series().where(series.c.id.in_(set(ids)))
    return {row.id: series_from(row) for row in connection.execute(query)}


def series_of(connection: Connection, model_id: str) -> list[Series]:
    query = select_series().where(series.c.model_id == model_id).order_by(series.c.id)
    return [series_from(row) for row in connection.execute(query)]
