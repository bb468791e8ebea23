"""What came back from a model, before any judgement."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from hashlib import sha256
from typing import Any


class Kind(StrEnum):
    """What an API response says about itself, whatever its text means."""

    TEXT = "text"
    #: The API's refusal field was filled. The reading's text holds its words.
    REFUSAL_FIELD = "refusal-field"
    #: A clean stop with nothing visible.
    EMPTY = "empty"
    #: A length stop with nothing visible. With any text it is `TEXT`, and the parser decides.
    TRUNCATED = "truncated"
    BLOCKED = "blocked"
    #: The log or the service states that the request went to a person.
    HANDOFF = "handoff"
    #: A stop value that no reader knows. It is flagged for a person.
    UNKNOWN = "unknown"
    #: A fault that may pass. It is kept only once the attempts have run out.
    RETRY = "retry"
    #: A fault that waiting will not mend: key, money, parameter or model.
    FATAL = "fatal"


FAULTS = (Kind.RETRY, Kind.FATAL)
_SPLIT_PAIR = re.compile(r"[\ud800-\udbff][\udc00-\udfff]")
#: The detail of a text whose log or service states that the request went to nobody.
NO_HANDOFF = "no hand-off was recorded"


@dataclass(frozen=True, slots=True)
class Reading:
    """One response in the terms that all protocols share."""

    kind: Kind
    #: The visible reply, untouched. Reasoning that the API returns apart is left out.
    text: str = ""
    #: `length` for every protocol's token-cap stop, otherwise the provider's own word.
    finish_reason: str | None = None
    #: Our own short words for a block or fault. Safe to publish: it never quotes a body.
    detail: str = ""
    served_model: str | None = None
    host: str | None = None
    fingerprint: str | None = None
    input_tokens: int | None = None
    #: Billed output, reasoning included.
    output_tokens: int | None = None
    #: Seconds that the server asked us to wait.
    retry_after: float | None = None

    def handed_off(self, stated: bool | None) -> "Reading":
        """With what a log or a service states about a hand-off, which outranks the text."""
        if stated:
            return replace(self, kind=Kind.HANDOFF, detail="")
        if stated is False and self.kind is Kind.TEXT:
            return replace(self, detail=NO_HANDOFF)
        return self


@dataclass(frozen=True, slots=True)
class Reply:
    """The last exchange for one sample of one question. Samples count from 0."""

    question_id: str
    sample: int
    asked_at: datetime
    reading: Reading
    #: What was sent, without credentials.
    request: Mapping[str, Any] = field(default_factory=dict, hash=False)
    status: int | None = None
    #: The response as received, with credentials masked.
    body: bytes = b""
    seconds: float | None = None
    attempts: int = 1
    #: In the currency of the operator's prices. None when there are no prices.
    cost: float | None = None

    def __post_init__(self) -> None:
        # Two chunks can each end in half of one character. JSON would join the halves, and the
        # text in a download would then not have the hash that was published.
        text = self.reading.text
        if not text.isascii() and _SPLIT_PAIR.search(text):
            joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            object.__setattr__(self, "reading", replace(self.reading, text=joined))


def text_hash(text: str) -> str:
    """SHA-256 of a prompt or reply. JSON can carry lone surrogates, so they must hash too."""
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
