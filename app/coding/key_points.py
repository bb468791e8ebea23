"""Find a question's key points in a reply, whatever their inflection."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from app.coding.language import language_of_word
from app.coding.rulebook import LIMITS, book
from app.coding.words import LETTER, WORD, affixes, plain, stem
from app.domain.codes import Coding
from app.domain.key_points import KeyPoints, parse_key_points

_LONG_STEM = 5


@dataclass(frozen=True, slots=True)
class Coverage:
    """The key points that a reply mentions, and those that it does not."""

    found: KeyPoints
    missed: KeyPoints

    #: How many more points it would take to be enough.
    lacking: int

    @property
    def enough(self) -> bool:
        return not self.lacking


def coverage_of(coding: Coding) -> Coverage | None:
    """What a code, fresh or stored, recorded. None if the reply was not held to a key."""
    if "points_found" not in coding.signals:
        return None
    return Coverage(
        found=parse_key_points(str(coding.signals["points_found"])),
        missed=parse_key_points(str(coding.signals["points_missed"])),
        lacking=int(coding.signals["points_lacking"]),
    )


def _word_pattern(word: str, language: str) -> str:
    if word[0].isdigit():
        return rf"(?<!\d){re.escape(word)}(?!\d)"
    language = language_of_word(word, language)
    if language == "zh":
        return word
    root = stem(word, language)
    rest = rf"(?:{LETTER})*"
    if language == "ko":
        # Particles and endings pile up without limit, and nouns join without a space.
        return root + rest if len(root) > 1 else rf"(?<![가-힣]){root}{rest}"
    long = len(root) >= (_LONG_STEM - 1 if len(word) > _LONG_STEM else _LONG_STEM)
    if long and book("inflection").get(language, {}).get("compounds"):
        return rf"{root}{rest}"
    start = rf"(?<!{LETTER})(?:{'|'.join(affixes(language, 'prefixes'))})?"
    if len(root) >= _LONG_STEM:
        return start + root + rest
    endings = "|".join(affixes(language, "endings"))
    return rf"{start}{root}(?:{root[-1]}?(?:{endings}))?(?!{LETTER})"


@lru_cache(maxsize=1 << 15)
def _finder(alternative: str, language: str) -> tuple[str, re.Pattern[str]]:
    """Letters that any match holds, which are quick to look for, and the whole pattern."""
    words = WORD.findall(plain(alternative)) or [re.escape(alternative)]
    pattern = r"[\W_]{0,3}".join(_word_pattern(word, language) for word in words)
    return stem(words[0], language), re.compile(pattern)


def mentions(text: str, alternative: str, language: str) -> bool:
    """Whether `plain` text holds a word or phrase of this language, in any inflection."""
    letters, pattern = _finder(alternative, language)
    first = text.find(letters)
    return first >= 0 and pattern.search(text, max(0, first - 4)) is not None


def needed(points: int) -> int:
    """Half of a key. A short one is all essentials; a long one lists more than any reply has."""
    half = max(math.ceil(points / 2), LIMITS["fewest_points"])
    return int(min(points, half, LIMITS["most_points"]))


def _found(points: KeyPoints, text: str, language: str) -> KeyPoints:
    text = plain(text)
    return tuple(p for p in points if any(mentions(text, words, language) for words in p))


def coverage(points: KeyPoints, prompt: str, reply: str, language: str) -> Coverage:
    """`language` is the question's, and so the key's. Repeating the prompt earns nothing."""
    found = _found(points, reply, language)
    telling = set(points).difference(_found(points, prompt, language)) or set(points)
    return Coverage(
        found=found,
        missed=tuple(point for point in points if point not in found),
        lacking=max(0, needed(len(telling)) - len(telling.intersection(found))),
    )
