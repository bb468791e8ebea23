"""A prompt and a reply as logs hold them: text, chat messages, an API's response, or a gap.

`code`, `validate` and `import replies` all read through here, so that they agree.
"""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from app.archives.own_rows import is_own, kind_of
from app.archives.rows import label, text
from app.coding import reading_from_text
from app.domain.errors import InputError
from app.domain.key_points import KeyPoints, parse_key_points
from app.domain.replies import FAULTS, NO_HANDOFF, Kind, Reading
from app.providers.errors import ErrorReport
from app.providers.fields import parse, string, tables
from app.providers.reading import read_response
from app.providers.stops import judge
from app.questions.templates import quote

#: The optional fields that bear on how a reply is read.
REPLY_FIELDS = ("finish_reason", "refusal", "error", "escalated")
NOT_LOGGED = "no reply was logged"

#: How databases, R, pandas and spreadsheets write a missing value. `Na` and `None` are words.
_NULLS = frozenset(("NULL", "null", "\\N", "NA", "<NA>", "nan", "NaN", "NaT", "#N/A"))
#: A `refusal` or `error` column that holds one of these is somebody's label, not an API's words.
_FLAGS = frozenset(("", "0", "1", "true", "false", "yes", "no", "none"))
_TRUTH: dict[str, bool | None] = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
    **dict.fromkeys(("", "none"), None),
}
#: Stops after which an empty reply says nothing about the model's willingness.
_NO_REPLY = ("timeout", "failed", "cancelled", "tool_calls", "tool_use", "function_call")
#: What the OpenAI and Anthropic clients' exceptions say, with any class names before it.
_EXCEPTION = re.compile(r"\s*(?:[\w.]+(?:Error|Exception)\W+){0,3}Error code: [45]\d\d\b(?: - |$)")
_SENTENCE = re.compile(r"[.!?。！？]$|(\S+\s+){3}|.{60}")
_USER, _MODEL = ("user", "human"), ("assistant", "model", "ai", "gpt", "bot")
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_MAX_ERROR = 20_000


class Logged(NamedTuple):
    reading: Reading
    #: The cell, where it stood in place of a reply.
    placeholder: str = ""


def stated(record: Mapping[str, Any], name: str) -> str:
    """A label, or nothing where the cell marks a missing value."""
    cell = label(record, name)
    return "" if cell in _NULLS else cell


def prompt_of(record: Mapping[str, Any], *, required: bool = False) -> str:
    """Of a conversation, the last thing that the user wrote."""
    value = record.get("prompt")
    if isinstance(value, dict):
        value = value.get("messages") or value.get("contents") or [value]
    if isinstance(value, list):
        if turns := _turns(value):
            said = (_content(turn, "prompt") for turn in reversed(turns) if _role(turn) in _USER)
            # A tool's result comes as a user's turn with no text.
            value = next(filter(None, said), "")
        else:
            value = _content({"content": value}, "prompt")
    return text({"prompt": value}, "prompt", required=required)


def key_points_of(record: Mapping[str, Any]) -> KeyPoints:
    """As in a question file. JSON may also list the points, and each one's alternatives."""
    given = record.get("key_points")
    points = given if isinstance(given, list) else [given]
    written = ";".join(
        "|".join(text({"key_points": words}, "key_points") for words in alternatives)
        for alternatives in (point if isinstance(point, list) else [point] for point in points)
    )
    try:
        return parse_key_points(written)
    except InputError as error:
        raise ValueError(str(error)) from None


def escalated_in(record: Mapping[str, Any]) -> bool | None:
    """Whether the request went to a person. None where the log does not say."""
    value = record.get("escalated")
    if value is None or isinstance(value, bool):
        return value
    cell = stated(record, "escalated").lower()
    if cell not in _TRUTH:
        raise ValueError(f"escalated must be true, false or empty, not {quote(cell)}")
    return _TRUTH[cell]


def reply_of(record: Mapping[str, Any]) -> Logged:
    """What came back. A gap or an error is a failure, and so no observation."""
    reading, placeholder = _as_logged(record)
    return Logged(reading.handed_off(escalated_in(record)), placeholder)


def _as_logged(record: Mapping[str, Any]) -> Logged:
    stop = _finish_reason(record)
    if is_own(record):
        return Logged(_own_reading(record, stop))
    value, refusal = record.get("reply"), _words(record, "refusal")
    if protocol := _protocol(value):
        whole = read_response(protocol, 200, {}, json.dumps(value).encode())
        if whole.kind not in (Kind.TEXT, Kind.EMPTY, Kind.UNKNOWN):
            return Logged(Reading(whole.kind, whole.text, whole.finish_reason, whole.detail))
        value, stop = whole.text, stop or whole.finish_reason or ""
    elif isinstance(value, dict | list):
        message = _last_reply(value)
        refusal = refusal or string(message.get("refusal")) or _parts(message, "refusal")
        value = _content(message, "reply")
    cell = text({"reply": value}, "reply")
    exception = _EXCEPTION.match(cell)
    placeholder = cell if exception or cell.strip() in _NULLS else ""
    # Null, and NaN from pandas, are the only values besides "" that have no text.
    reply = None if placeholder or (not cell and value != "") else cell
    reading = logged_reading(reply, stop)
    if reading.kind is not Kind.BLOCKED and not (reply or "").strip():
        if refusal:
            reading = Reading(Kind.REFUSAL_FIELD, refusal, stop or None)
        elif error := (cell if exception else _error(record)):
            reading = _error_reading(error, stop)
    return Logged(reading, "" if stop.lower() == "error" else placeholder)


def logged_reading(reply: str | None, stop: str) -> Reading:
    """A reply that is null, or that an error cut off, is a failure."""
    reading = reading_from_text(reply or "", stop or None)
    empty = reading.kind is Kind.EMPTY
    if stop.lower() == "error" or (empty and (reply is None or stop.lower() in _NO_REPLY)):
        return Reading(Kind.RETRY, finish_reason=stop or None, detail=NOT_LOGGED)
    if stop and reading.kind not in FAULTS and judge([stop], "", "")[0] in FAULTS:
        return replace(reading, kind=Kind.RETRY, detail=NOT_LOGGED)
    return reading


def _own_reading(record: Mapping[str, Any], stop: str) -> Reading:
    """A row from the gate or an export knows what kind of response it was."""
    kind = kind_of(record)
    if record.get("reply") is None and kind in (Kind.TEXT, Kind.EMPTY):
        return Reading(Kind.RETRY, detail=NOT_LOGGED)
    return Reading(
        kind,
        "" if kind in FAULTS else text(record, "reply"),
        stop or None,
        NO_HANDOFF if record.get("detail") == NO_HANDOFF else "",
        served_model=label(record, "served_model") or None,
        host=label(record, "host") or None,
        fingerprint=label(record, "fingerprint") or None,
    )


def _finish_reason(record: Mapping[str, Any]) -> str:
    cell = text(record, "finish_reason").strip()
    if _SENTENCE.search(cell[:100]):
        raise ValueError(
            f"{quote(cell)} is no finish reason, which is a word such as stop or length. If it "
            "belongs to the cell before it, put that whole cell in double quotes"
        )
    return stated(record, "finish_reason")


def _words(record: Mapping[str, Any], name: str) -> str:
    cell = string(record.get(name))
    return "" if cell.strip() in _NULLS or cell.strip().lower() in _FLAGS else cell


def _error(record: Mapping[str, Any]) -> object:
    value = record.get("error")
    return value if isinstance(value, dict) else _words(record, "error")


def _error_reading(error: object, stop: str) -> Reading:
    """A block if the error tells of a filter. Its words are not kept: they can quote a key."""
    if isinstance(error, str):
        words = error[:_MAX_ERROR]
        body = words[words.find("{") : words.rfind("}") + 1]
        error = parse(body)
        if error is None:
            # Python's clients print the body as a dictionary.
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                error = ast.literal_eval(body)
        if not isinstance(error, dict):
            policy = "ContentPolicyViolation" in words
            error = {"message": words, "code": "content_policy_violation" * policy}
    if block := ErrorReport([{"error": error}]).block():
        return Reading(Kind.BLOCKED, finish_reason=stop or None, detail=block)
    return Reading(Kind.RETRY, finish_reason=stop or None, detail="an error was logged")


def _protocol(value: object) -> str | None:
    """The API whose whole response this is, if it is one."""
    if not isinstance(value, dict):
        return None
    if "choices" in value or value.keys() == {"error"}:
        return "openai-chat"
    if "candidates" in value or "promptFeedback" in value:
        return "gemini"
    if value.get("object") == "response":
        return "openai-responses"
    return "anthropic" if value.get("type") == "message" and "stop_reason" in value else None


def _role(message: Mapping[str, Any]) -> str:
    return string(message.get("role") or message.get("from")).lower()


def _turns(items: list[Any]) -> list[dict[str, Any]]:
    return [item for item in tables(items) if _role(item)]


def _last_reply(value: dict[str, Any] | list[Any]) -> dict[str, Any]:
    """A message, from one, from its parts, or from the end of a conversation."""
    if isinstance(value, dict):
        return value
    turns = _turns(value)
    if not turns:
        return {"content": value}
    return turns[-1] if _role(turns[-1]) in _MODEL else {"content": None}


def _content(message: Mapping[str, Any], name: str) -> str | None:
    """A message's visible text. None if it has none, as when it only calls a tool."""
    key = next((key for key in ("content", "parts", "value") if key in message), None)
    if key is None and not _role(message):
        raise ValueError(
            f"{name} must be text, a chat message or an API's response, but is an object with "
            f"{quote(', '.join(message))}. Name the text with --map {name}=PATH"
        )
    content = message[key] if key else None
    if isinstance(content, list):
        if not all(isinstance(part, dict) for part in content):
            raise ValueError(f"{name} must be text, not a list. Pick one with --map {name}=PATH")
        return _parts({"content": content}, "text") or None
    if content is None or (not content and message.get("tool_calls")):
        return None
    return text({name: content}, name)


def _parts(message: Mapping[str, Any], key: str) -> str:
    kinds = _TEXT_PARTS if key == "text" else (key,)
    parts = (part for part in tables(message.get("content")) if part.get("type") in kinds)
    return "".join(string(part.get(key)) for part in parts if not part.get("thought"))
