"""Traffic: requests that real users sent, whose prompts do not repeat."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from app.domain.codes import Code
from app.domain.rates import Facet
from app.domain.replies import Reading

#: The days that a headline figure covers.
WINDOW_DAYS = 30

#: What figures know of a conversation: how many of its replies have each set of labels and code.
Conversation = Sequence[tuple[Mapping[Facet, str], Code, int]]


@dataclass(frozen=True, slots=True)
class TrafficRequest:
    """One row of a traffic log. Text is empty where the log says nothing."""

    file: str
    model: str
    asked_at: datetime
    prompt: str
    reading: Reading
    category: str
    task: str = ""
    language: str = ""
    request_id: str = ""
    conversation_id: str = ""
    handled_by: str = ""
    resolved_at: datetime | None = None
