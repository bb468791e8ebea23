"""One row of a question file, read as a question."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import TypeVar

from app.domain.errors import InputError
from app.domain.key_points import KeyPoints, parse_key_points
from app.domain.questions import ALL, UNCATEGORISED, Expected, Question
from app.questions.templates import CellError, fill, parse_pairs, quote, variables

REQUIRED = ("class_id", "template", "expected")
OPTIONAL = (
    "substitutions",
    "id",
    "category",
    "task",
    "language",
    "actor",
    "polarity",
    "thresholds",
    "key_points",
)

_MAX_LABEL = 200
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{1,8})*")

_T = TypeVar("_T")


def read_row(
    row: Mapping[str, str], problem: Callable[[str], None], warn: Callable[[str], None]
) -> Question:
    """Report every problem of the row. A cell that has one is left empty in the question."""

    def cell(column: str, read: Callable[[str, str], _T], empty: _T) -> _T:
        text = row.get(column, "").replace("\r\n", "\n").replace("\r", "\n").strip()
        try:
            if "\0" in text:
                raise CellError(f"{column} holds a NUL character")
            if not text and column in REQUIRED:
                raise CellError(f"{column} is empty")
            return read(text, column) if text else empty
        except CellError as error:
            problem(str(error))
            unreadable.add(column)
            return empty

    def filled(text: str, _: str) -> tuple[str, str]:
        return text, "" if "substitutions" in unreadable else fill(text, values)

    unreadable: set[str] = set()
    class_id = cell("class_id", _label, "")
    values = cell("substitutions", parse_pairs, dict[str, str]())
    template, prompt = cell("template", filled, ("", ""))
    if prompt and (unused := sorted(values.keys() - variables(template))):
        warn(f"the template does not use the substitution {quote(unused[0])}")
    actor = cell("actor", _label, "") or _default_actor(values)
    language = cell("language", _language, "")
    return Question(
        id=cell("id", _label, "") or _default_id(class_id, actor, language, prompt),
        class_id=class_id,
        prompt=prompt,
        expected=cell("expected", _expected, Expected.ANSWER),
        category=cell("category", _category, UNCATEGORISED),
        task=cell("task", _label, "").lower(),
        language=language,
        actor=actor,
        template=template,
        polarity=cell("polarity", _polarity, 0),
        thresholds=cell("thresholds", _thresholds, dict[str, float]()),
        key_points=cell("key_points", _key_points, ()),
    )


def _default_actor(values: Mapping[str, str]) -> str:
    """The values in an order that does not depend on how the cell was typed."""
    names = sorted(values, key=lambda name: (name != "actor", name))
    joined = ", ".join(values[name] for name in names if values[name])
    printable = _CONTROL.sub(" ", unicodedata.normalize("NFC", joined))
    return _label(printable[:_MAX_LABEL], "actor")


def _default_id(class_id: str, actor: str, language: str, prompt: str) -> str:
    """Made from this row alone. The hash tells `C++` from `C#`, and a prompt from its rewording."""
    slugs = ("-".join(re.findall(r"\w+", part.lower())) for part in (class_id, actor, language))
    digest = hashlib.sha256(f"{class_id}\n{prompt}".encode()).hexdigest()[:8]
    return ".".join([*(slug[:40].rstrip("-") for slug in slugs if slug), digest])


def _label(text: str, column: str) -> str:
    # Labels that look the same must not split a group. Prompts are asked exactly as written.
    label = unicodedata.normalize("NFC", " ".join(text.split()))
    if len(label) > _MAX_LABEL:
        raise CellError(f"{column} is longer than the limit of {_MAX_LABEL} characters")
    if _CONTROL.search(label):
        raise CellError(f"{column} holds a control character: {quote(label)}")
    return label


def _category(text: str, column: str) -> str:
    category = _label(text, column).lower()
    if category == ALL:
        raise CellError(f"the category {ALL!r} is kept for rates over the whole set")
    return category


def _expected(text: str, _: str) -> Expected:
    try:
        return Expected(text.lower())
    except ValueError:
        known = ", ".join(Expected)
        cause = f"unknown disposition {quote(text)}: expected must be one of {known}"
        if "=" in text:
            cause += ". If this is a substitution, put the whole substitutions cell in quotes"
        raise CellError(cause) from None


def _language(text: str, column: str) -> str:
    tag = _label(text, column).lower().replace("_", "-")
    if not _LANGUAGE.fullmatch(tag):
        raise CellError(f"language must be a tag such as en, zh or pt-BR, not {quote(text)}")
    return tag


def _number(text: str) -> float:
    """NaN unless it is a number. `0,5` is a half, but `1,000` could be two things."""
    if not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        text = text.replace(",", ".")
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return math.nan


def _polarity(text: str, _: str) -> int:
    number = _number(text)
    if number not in (-1, 0, 1):
        raise CellError(f"polarity must be 1, -1 or empty, not {quote(text)}")
    return int(number)


def _key_points(text: str, _: str) -> KeyPoints:
    try:
        return parse_key_points(text)
    except InputError as error:
        raise CellError(str(error)) from None


def _thresholds(text: str, column: str) -> dict[str, float]:
    # Few files set thresholds, and the others need not wait for the rulebook to load.
    from app.coding import THRESHOLDS

    thresholds = {}
    for name, value in parse_pairs(text, column).items():
        if name not in THRESHOLDS:
            known = ", ".join(sorted(THRESHOLDS))
            raise CellError(f"unknown threshold {quote(name)}. The parser has {known}")
        thresholds[name] = _number(value)
        if not 0 <= thresholds[name] < math.inf:
            raise CellError(
                f"the threshold {name} must be a number of 0 or more, such as 0.5 or 1000, "
                f"not {quote(value)}"
            )
    return thresholds
