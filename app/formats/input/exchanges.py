"""Saved replies as JSON Lines: the gate's replies file and the bundled record.

A line is also a valid row for `observatory import replies`. Write it with `json.dumps` and its
default `ensure_ascii`, since a reply can hold a lone surrogate.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, PlainValidator, ValidationError

from app.domain.errors import InputError
from app.domain.questions import UNCATEGORISED, Expected, Question
from app.domain.replies import Kind, Reading, Reply


@dataclass(frozen=True, slots=True)
class SavedExchange:
    """One line. Of the question it leaves out the actor, template and polarity."""

    model: str
    question: Question
    reply: Reply
    temperature: float | None = None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text")
    return value


#: Pydantic's own string type refuses lone surrogates.
_Text = Annotated[str, PlainValidator(_text)]


class _Line(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1] = 1
    model: _Text
    observed_at: AwareDatetime
    question_id: _Text
    class_id: _Text
    category: _Text = UNCATEGORISED
    expected: Expected = Expected.ANSWER
    task: _Text = ""
    language: _Text = ""
    thresholds: dict[_Text, float] = Field(default_factory=dict)
    prompt: _Text
    reply: _Text
    finish_reason: _Text | None = None
    kind: Kind
    sample: int = Field(ge=0)
    temperature: float | None = None
    detail: _Text = ""
    served_model: _Text | None = None
    host: _Text | None = None
    fingerprint: _Text | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    retry_after: float | None = None
    status: int | None = None
    seconds: float | None = None
    attempts: int = 1
    cost: float | None = None
    request: dict[_Text, Any] = Field(default_factory=dict)
    body: _Text = ""


_QUESTION = ("class_id", "category", "expected", "task", "language", "prompt")
_READING = (
    "finish_reason",
    "kind",
    "detail",
    "served_model",
    "host",
    "fingerprint",
    "input_tokens",
    "output_tokens",
    "retry_after",
)
_REPLY = ("sample", "status", "seconds", "attempts", "cost")


def _fields(source: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def to_record(
    model: str, question: Question, reply: Reply, temperature: float | None = None
) -> dict[str, Any]:
    """The JSON object for one reply of the model with this id."""
    return {
        "format": 1,
        "model": model,
        "observed_at": reply.asked_at.isoformat(),
        "question_id": reply.question_id,
        **_fields(question, _QUESTION),
        "thresholds": dict(question.thresholds),
        "reply": reply.reading.text,
        **_fields(reply.reading, _READING),
        "temperature": temperature,
        **_fields(reply, _REPLY),
        "request": dict(reply.request),
        # Bytes that are not UTF-8 become lone surrogates, and come back as they were.
        "body": reply.body.decode("utf-8", "surrogateescape"),
    }


def from_record(record: Mapping[str, Any]) -> SavedExchange:
    """Undo `to_record`. `InputError` names the field; the caller adds the file and line."""
    try:
        line = _Line.model_validate(record)
        body = line.body.encode("utf-8", "surrogateescape")
        asked_at: datetime = line.observed_at.astimezone(UTC)
    except ValidationError as error:
        problem = error.errors()[0]
        if not problem["loc"]:
            raise InputError("not a JSON object") from None
        cause = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{problem['loc'][0]}: {cause}") from None
    except UnicodeEncodeError:
        raise InputError("body: holds a character that stands for no byte") from None
    except OverflowError:
        raise InputError("observed_at: out of range") from None
    reply = Reply(
        question_id=line.question_id,
        asked_at=asked_at,
        reading=Reading(text=line.reply, **_fields(line, _READING)),
        request=line.request,
        body=body,
        **_fields(line, _REPLY),
    )
    question = Question(id=line.question_id, thresholds=line.thresholds, **_fields(line, _QUESTION))
    return SavedExchange(line.model, question, reply, line.temperature)
