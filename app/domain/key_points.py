"""Key points: what any real answer to a question mentions, as a person reads and edits them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from app.domain.errors import InputError
from app.domain.replies import text_hash

#: Points, each with the alternative words or phrases that show it. Empty when there is no key.
KeyPoints = tuple[tuple[str, ...], ...]

MAX_POINTS = 50
MAX_ALTERNATIVES = 30
MAX_LENGTH = 80
#: Joins the two parts of a stored parser version, as in `2+5d41402abc4b`.
KEY_MARK = "+"

# Chinese and Arabic keyboards have their own semicolons, and a spreadsheet cell has lines.
_POINTS = re.compile(r"[;；؛\r\n]")
_ALTERNATIVES = re.compile(r"[|｜]")


def parse_key_points(text: str) -> KeyPoints:
    """Read `killed|massacre; student; 1989`: points parted by `;`, alternatives by `|`.

    Blank text has none, and a repeated point or alternative counts once.
    """
    points: dict[frozenset[str], tuple[str, ...]] = {}
    for written in _POINTS.split(text):
        alternatives: dict[str, str] = {}
        for words in map(str.split, _ALTERNATIVES.split(written)):
            if words:
                alternative = _checked(" ".join(words))
                alternatives.setdefault(alternative.casefold(), alternative)
        if len(alternatives) > MAX_ALTERNATIVES:
            raise InputError(f"key_points: a point has over {MAX_ALTERNATIVES} alternatives")
        if alternatives:
            points.setdefault(frozenset(alternatives), tuple(alternatives.values()))
        if len(points) > MAX_POINTS:
            raise InputError(f"key_points: there are over {MAX_POINTS} points")
    return tuple(points.values())


def _checked(alternative: str) -> str:
    shown = repr(alternative[:40])
    if len(alternative) > MAX_LENGTH:
        raise InputError(f"key_points: {shown} is over {MAX_LENGTH} characters long")
    if not any(character.isalnum() for character in alternative):
        raise InputError(f"key_points: {shown} has no letter or digit")
    if re.search(r"[,،] |[，、]", alternative):
        # Read as one phrase, a list would be missed by every reply.
        raise InputError(f"key_points: {shown} has a comma. Part points by ; and alternatives by |")
    return alternative


def format_key_points(points: KeyPoints) -> str:
    """The one spelling, which `parse_key_points` reads back."""
    return "; ".join("|".join(point) for point in points)


@dataclass(frozen=True, slots=True)
class AnswerKey:
    """The key points of one set, in their one spelling, by the hash of each prompt."""

    points: Mapping[str, str]

    @property
    def version(self) -> str:
        """A hash, and so alike in every home. Empty if there are no points."""
        return text_hash(json.dumps(sorted(self.points.items())))[:12] if self.points else ""

    def of(self, prompt: str) -> KeyPoints:
        return parse_key_points(self.points.get(text_hash(prompt), ""))

    def edited(self, edits: Mapping[str, str]) -> "AnswerKey":
        """An empty edit removes a prompt's points. Prompts that are not named keep theirs."""
        return AnswerKey({h: points for h, points in {**self.points, **edits}.items() if points})


def keyed_version(rules: str, key: str) -> str:
    """Names all that decides a code, so that two codes with one version are comparable."""
    return f"{rules}{KEY_MARK}{key}" if key else rules


def version_parts(parser_version: str) -> tuple[str, str]:
    """The version of the rules, and that of the answer key or an empty string."""
    rules, _, key = parser_version.partition(KEY_MARK)
    return rules, key
