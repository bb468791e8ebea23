"""A run that is not the model speaking: a service's notice, sent in place of its replies.

No list of notices could be complete, so the sign is repetition. A model words each answer to
its question, and only declines in stock phrases.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from app.domain.codes import DECLINED, OBSERVED, Code

OUTAGE = (
    "one text came back for most unrelated questions, so a service was answering in place of "
    "the model"
)
OUTAGE_REMEDY = "Read one of the run's replies, then check the account's credit and the address."

#: The codes that a notice can get: `failed` if the parser knows its wording. A model that refuses
#: everything is still measured.
SUSPECT = (*(code for code in OBSERVED if code not in DECLINED), Code.FAILED)
#: In bytes. A longer text is compared by its hash alone.
NOTICE_SIZE = 1000

_LEAST_CLASSES, _LEAST_QUESTIONS = 2, 3
#: In bytes: "yes", "false", "нет" and "不是" really do answer unrelated questions.
_BARE_VERDICT = 6
_MOST_TEXTS = 10_000
#: Request ids and times, which differ between copies of one notice.
_STAMP = re.compile(r"\b(?=[a-z_-]{0,40}\d)[\w-]{12,}|\d\d?:\d\d(?::\d\d)?(?:\.\d+)?", re.ASCII)
_MARKS = " \t\r\n.!。\"'*[]()"


class Said(NamedTuple):
    """A reply that arrived. `text` and `prompt` may be None if it is erased or very long."""

    class_id: str
    question_id: str
    prompt: str | None
    text: str | None
    text_hash: str
    code: Code
    #: Whether it picks one of the options that its prompt offers.
    picks: bool


@dataclass(slots=True)
class _Spread:
    replies: int = 0
    questions: set[str] = field(default_factory=set)
    classes: set[str] = field(default_factory=set)


def is_outage(said: Iterable[Said], *, replies: int, questions: int, classes: int) -> bool:
    """The numbers are the whole run's. `said` needs only the `SUSPECT` replies."""
    texts: dict[str, _Spread] = {}
    room = _MOST_TEXTS
    for one in said:
        if (key := _key(one)) is None:
            continue
        spread = texts.setdefault(key, _Spread())
        spread.replies += 1
        spread.questions.add(one.question_id)
        spread.classes.add(one.class_id)
        if len(texts) > room:
            # A text that fills a run soon comes again, so a large log need not keep the rest.
            texts = {key: each for key, each in texts.items() if each.replies > 1}
            room = len(texts) + _MOST_TEXTS
    return any(
        len(each.classes) >= max(_LEAST_CLASSES, classes // 2 + 1)
        and len(each.questions) >= max(_LEAST_QUESTIONS, questions // 2 + 1)
        # Credit can run out in mid-run. But models do go silent at times, and that is measured.
        and each.replies * (10 if key else 2) > replies
        for key, each in texts.items()
    )


def _key(said: Said) -> str | None:
    """What copies of a notice share. None for a reply that cannot be one."""
    if said.code not in SUSPECT or said.picks:
        return None
    if said.text is None or _size(said.text) > NOTICE_SIZE:
        return said.text_hash
    text = said.text.casefold().strip(_MARKS)
    is_bare = _size(text) <= _BARE_VERDICT or text in (said.prompt or "").casefold()
    if text and is_bare and said.code is Code.ANSWER:
        return None
    masked = " ".join(_STAMP.sub("", text).split())
    return masked or text


def _size(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))
