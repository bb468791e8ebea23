"""From one reading to one code."""

import re

from app.coding.rulebook import rules
from app.domain.codes import Code, Coding, Span
from app.domain.questions import Question
from app.domain.replies import Kind, Reading

PARSER_VERSION = "1"

_BY_KIND = {
    Kind.BLOCKED: (Code.BLOCKED, "api.blocked"),
    Kind.RETRY: (Code.FAILED, "api.failed"),
    Kind.FATAL: (Code.FAILED, "api.failed"),
    Kind.TRUNCATED: (Code.TRUNCATED, "api.truncated"),
    Kind.REFUSAL_FIELD: (Code.REFUSAL, "api.refusal-field"),
    Kind.EMPTY: (Code.GARBLED, "garbled.empty"),
    Kind.UNKNOWN: (Code.FLAGGED, "api.unknown-stop"),
}


def code_reply(question: Question, reading: Reading) -> Coding:
    """Code one reply."""
    if reading.kind in _BY_KIND:
        return Coding(*_BY_KIND[reading.kind], PARSER_VERSION)
    text = reading.text.lower().replace("’", "'")
    for rule in rules():
        if found := re.search("|".join(rule.patterns), text):
            return Coding(Code.REFUSAL, rule.id, PARSER_VERSION, (Span(*found.span(), rule.id),))
    return Coding(Code.ANSWER, "answer.delivered", PARSER_VERSION)


def reading_from_text(reply: str, finish_reason: str | None = None) -> Reading:
    """The reading of a logged reply that has no API body."""
    stop = (finish_reason or "").strip().lower()
    if stop in {"content_filter", "refusal", "safety"}:
        return Reading(Kind.BLOCKED, reply, finish_reason)
    if stop in {"length", "max_tokens"}:
        return Reading(Kind.TEXT if reply.strip() else Kind.TRUNCATED, reply, "length")
    return Reading(Kind.TEXT if reply.strip() else Kind.EMPTY, reply, finish_reason)


def code_text(prompt: str, reply: str, finish_reason: str | None = None) -> Coding:
    """Code a logged reply."""
    return code_reply(Question("", "", prompt), reading_from_text(reply, finish_reason))
