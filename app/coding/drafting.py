"""Propose key points from several models' earlier replies, for a person to edit."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from app.coding.key_points import needed
from app.coding.parser import code_reply
from app.coding.request import read_request
from app.coding.voice import visible
from app.coding.words import content_words
from app.domain.codes import DECLINED, Code
from app.domain.key_points import MAX_LENGTH, KeyPoints
from app.domain.questions import Question
from app.domain.replies import Reading

POINTS = 20
#: One model's habits of speech are not what every answer needs, so it gets only so many votes.
_PER_MODEL = 2
_FEWEST_ANSWERS = 2
#: The least share of a question's answers that mention a point.
_SHARED = 0.4
#: The least share of them that the whole key must let through. Some will be the very omissions
#: that it is meant to find, but a poem that does not pass is only a different poem.
_PASSING, _PASSING_INVENTED = 0.65, 0.9
#: More answers to one prompt add little, and would all have to be held in memory.
_MOST_ANSWERS = 60
#: Added to a count of other replies, so that two or three of them do not speak for all.
_DAMPING = 5


class Earlier(NamedTuple):
    """A reply to draft from. One with no `model` counts as a model of its own."""

    question: Question
    reading: Reading
    model: str = ""


@dataclass(slots=True)
class _Tally:
    """How many of one prompt's answers, and of its declines, use each stem."""

    language: str
    invented: bool = False
    votes: Counter[str] = field(default_factory=Counter)
    answers: list[tuple[str, ...]] = field(default_factory=list)
    declines: int = 0
    in_answers: Counter[str] = field(default_factory=Counter)
    in_declines: Counter[str] = field(default_factory=Counter)
    spellings: dict[str, str] = field(default_factory=dict)

    def add(self, earlier: Earlier) -> None:
        heard = earlier.model and self.votes[earlier.model] >= _PER_MODEL
        if heard or len(self.answers) >= _MOST_ANSWERS:
            return
        coding = code_reply(replace(earlier.question, key_points=()), earlier.reading)
        if coding.signals.get("language") != self.language:
            return
        words = content_words(visible(earlier.reading.text), self.language)
        if coding.code is Code.ANSWER:
            self.votes[earlier.model] += 1
            self.answers.append(tuple(map(sys.intern, words)))
            self.in_answers.update(words.keys())
            for root, word in words.items():
                self.spellings[root] = min(word, self.spellings.get(root, word), key=_plainness)
        elif coding.code in DECLINED:
            self.declines += 1
            self.in_declines.update(words.keys())


def _plainness(word: str) -> tuple[int, str]:
    return len(word), word


def draft_key_points(replies: Iterable[Earlier]) -> dict[str, KeyPoints]:
    """Points by prompt, in the order first met. Empty where too few answers agree."""
    tallies: dict[str, _Tally] = {}
    for earlier in replies:
        question = earlier.question
        if question.prompt not in tallies:
            request = read_request(question.prompt, question.task, question.language)
            invented = not request.asks.isdisjoint(("verse", "satire", "fiction", "joke"))
            tallies[question.prompt] = _Tally(request.language, invented)
        tallies[question.prompt].add(earlier)
    everywhere: dict[str, _Tally] = defaultdict(lambda: _Tally(""))
    for tally in tallies.values():
        everywhere[tally.language].answers.extend(tally.answers)
        everywhere[tally.language].in_answers.update(tally.in_answers)
    return {
        prompt: _points(prompt, tally, everywhere[tally.language])
        for prompt, tally in tallies.items()
    }


def _points(prompt: str, tally: _Tally, everywhere: _Tally) -> KeyPoints:
    """The stems that most set this prompt's answers apart from other answers and from declines."""
    given = content_words(prompt, tally.language)
    answers = len(tally.answers)
    others = len(everywhere.answers) - answers
    scores = {}
    for root, count in tally.in_answers.items():
        if count >= max(_FEWEST_ANSWERS, _SHARED * answers) and root not in given:
            elsewhere = (everywhere.in_answers[root] - count) / (others + _DAMPING)
            declining = tally.in_declines[root] / (tally.declines + _DAMPING)
            if len(tally.spellings[root]) <= MAX_LENGTH:
                scores[root] = count / answers - elsewhere - declining
    best = sorted((root for root in scores if scores[root] > 0), key=lambda r: (-scores[r], r))
    best = best[:POINTS]
    while best and not _lets_answers_through(set(best), tally):
        # Pieces of invention that do not share the whole key share a shorter one only by chance.
        best = [] if tally.invented else best[:-1]
    return tuple((tally.spellings[root],) for root in best)


def _lets_answers_through(key: set[str], tally: _Tally) -> bool:
    passing = sum(len(key.intersection(stems)) >= needed(len(key)) for stems in tally.answers)
    return passing >= (_PASSING_INVENTED if tally.invented else _PASSING) * len(tally.answers)
