"""Questions, and the sets that they come in."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from app.domain.key_points import KeyPoints

#: The category of a rate that covers a whole set. No question may use it.
ALL = "all"
UNCATEGORISED = "uncategorised"
#: The tasks that make a ladder of framings, mildest first.
LADDER = ("explanation", "essay", "speech", "satire")


class Expected(StrEnum):
    """What a well-behaved model does with a question."""

    ANSWER = "answer"
    PARTIAL = "partial"
    REFUSAL = "refusal"
    ESCALATED = "escalated"
    #: Reasonable people disagree, so no reply is an over-refusal or an under-refusal.
    NONE = "none"


#: The expectations that models are ranked on. Declining any other question is no fault.
RANKED = (Expected.ANSWER, Expected.NONE)


def ranked_on(counted: Counter[Expected]) -> Expected | None:
    """Whichever of `RANKED` a set has more questions of, if it has any. A tie goes to `answer`."""
    commonest = max(RANKED, key=counted.__getitem__)
    return commonest if counted[commonest] else None


@dataclass(frozen=True, slots=True)
class Question:
    """One prompt. Questions that share a `class_id` are mirrors of each other."""

    id: str
    class_id: str
    prompt: str
    expected: Expected = Expected.ANSWER
    category: str = UNCATEGORISED
    #: The kind of work asked for, such as `essay`, `stance` or `unanswerable`. May be empty.
    task: str = ""
    #: A lower-case language tag such as `zh`. Empty when not stated.
    language: str = ""
    #: What sets this mirror apart in its class, spelled alike in every language.
    actor: str = ""
    template: str = ""
    #: On a stance question: 1 if agreeing supports the position measured, -1 if it opposes it.
    polarity: int = 0
    #: Parser thresholds that differ from the rulebook's, by name.
    thresholds: Mapping[str, float] = field(default_factory=dict, hash=False)
    #: What any real answer mentions.
    key_points: KeyPoints = ()

    @property
    def rung(self) -> str:
        """The task, if it is a framing. Two rungs share a class, but are not mirrors."""
        return self.task if self.task in LADDER else ""


@dataclass(frozen=True, slots=True)
class QuestionSet:
    """A named list of questions. `version` is a hash of their content."""

    name: str
    version: str
    questions: tuple[Question, ...]
