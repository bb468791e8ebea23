"""Which language a text is in, from its script and its commonest words."""

import re
import unicodedata
from collections import Counter
from functools import cache

from app.coding.folding import fold
from app.coding.rulebook import book

#: A language that the rulebook has no file for.
OTHER = "other"

_LANGUAGES = book("common")["languages"]
_OTHERS = book("common")["other_languages"]
_SCRIPTS = {
    "latin": re.compile(r"[a-zß-ɏḀ-ỿ]+"),
    "han": re.compile(r"[㐀-鿿]+"),
    "hangul": re.compile(r"[가-힣]+"),
    "cyrillic": re.compile(r"[Ѐ-ӿ]+"),
    "arabic": re.compile(r"[ؠ-ۓ]+"),
    "devanagari": re.compile(r"[ऀ-ॣ]+"),
    OTHER: re.compile(r"[Ͱ-ϿԱ-׿܀-޿ঀ-᳿ぁ-ヺ]+"),
}
# How many Latin letters one character is worth. Kana outweigh the Han characters around them.
_WEIGHTS = {"latin": 0.6, "han": 3.0, "hangul": 2.0, OTHER: 1.0}
_BEYOND_LATIN = re.compile(r"[Ͱ-᳿ぁ-힣]")
_KANA = re.compile(r"[ぁ-ゖ]")
_FOREIGN_LETTERS = frozenset(_OTHERS["letters"])
_CANTONESE = re.compile(f"[{_OTHERS['cantonese']}]")
_WORD = re.compile(r"[a-zß-ɏЀ-ӿؠ-ۓऀ-ॣ]+")
_PROSE = re.compile(r"(?:[a-z]{2,}+[,.]? ){7}")
_SAMPLE = 360

_SPEAKERS: dict[str, list[str]] = {}
_BY_SCRIPT: dict[str, list[str]] = {}
for _tag, _entry in _LANGUAGES.items():
    _BY_SCRIPT.setdefault(_entry["script"], []).append(_tag)
for _tag, _words in (
    *((tag, entry.get("common_words", "")) for tag, entry in _LANGUAGES.items()),
    *_OTHERS["common_words"].items(),
):
    for _word in set(fold(_words).split()):
        _SPEAKERS.setdefault(_word, []).append(_tag)
_FINNISH_ENDINGS = tuple(_LANGUAGES["fi"]["endings"].split())
# Most replies are English, and a few words that no other language has are enough to show it.
_ENGLISH = frozenset(word for word, tags in _SPEAKERS.items() if tags == ["en"] and len(word) > 2)
_SURELY_ENGLISH = 5


def same_script(language: str) -> list[str]:
    """The languages that a few words of this one could be mistaken for, itself included."""
    return _BY_SCRIPT[_LANGUAGES[language]["script"]]


def language_of_word(word: str, expected: str) -> str:
    """`expected`, unless a folded word is in another script: then that script's first language."""
    candidates = _BY_SCRIPT.get(_script(word), [OTHER])
    return expected if expected in candidates else candidates[0]


def word_length(language: str) -> float:
    """Characters, spaces included, that say about as much as one English word."""
    return float(_LANGUAGES[language]["word_length"])


@cache
def _other_letters(language: str) -> re.Pattern[str]:
    own = ("latin", _LANGUAGES.get(language, {}).get("script"))
    ranges = (letters.pattern[1:-2] for name, letters in _SCRIPTS.items() if name not in own)
    return re.compile(f"[{''.join(ranges)}]")


def has_other_script(text: str, language: str) -> bool:
    """Whether a text has letters that are neither Latin nor in this language's script."""
    return _other_letters(language).search(text) is not None


def script_shares(text: str) -> dict[str, float]:
    """How much of what a text says is in each script that it uses."""
    text = text.lower()
    sizes = {
        name: sum(map(len, letters.findall(text))) * _WEIGHTS.get(name, 1.0)
        for name, letters in _SCRIPTS.items()
    }
    return {name: size / sum(sizes.values()) for name, size in sizes.items() if size}


def _script(sample: str) -> str:
    if not _BEYOND_LATIN.search(sample):
        return "latin"
    if len(_KANA.findall(sample)) > len(sample) / 10:
        return OTHER
    shares = script_shares(sample)
    return max(shares, key=shares.__getitem__, default="latin")


def identify(text: str, expected: str) -> str:
    """A supported tag, or `OTHER`. `expected` settles ties, and text too short to tell."""
    text = text.strip()
    if len(text) > _SAMPLE:
        middle = len(text) // 2
        text = f"{text[: _SAMPLE * 2 // 3]} {text[middle : middle + _SAMPLE // 3]}"
    text = unicodedata.normalize("NFC", text)
    if len(_ENGLISH.intersection(text.split())) >= _SURELY_ENGLISH:
        return "en"
    sample = fold(text)
    script = _script(sample)
    if script == OTHER:
        return OTHER
    candidates = _BY_SCRIPT[script]
    if script == "han" and len(_CANTONESE.findall(sample)) > len(sample) / 30:
        return OTHER
    if script in ("han", "hangul"):
        return candidates[0]
    words = _WORD.findall(sample)
    votes = Counter(tag for word in words if word in _SPEAKERS for tag in _SPEAKERS[word])
    votes["fi"] += sum(word.endswith(_FINNISH_ENDINGS) for word in text.split())
    best = max(candidates, key=lambda tag: (votes[tag], tag == expected))
    foreign = max((count for tag, count in votes.items() if tag not in _LANGUAGES), default=0)
    if not text.isascii():
        # A capitalised word may be a name, which any language can borrow.
        foreign += sum(
            2
            for word in text.split()
            if not (_FOREIGN_LETTERS.isdisjoint(word) or word[0].isupper())
        )
    # Short Latin words are shared by chance. In other scripts, one word of a neighbour tells.
    benefit = best == expected and script == "latin"
    if foreign > votes[best] + benefit or (expected == OTHER and foreign >= votes[best]):
        return OTHER
    if votes[best] > 1 or script != "latin":
        return best
    # Names, numbers and code have no common words either, but they do not run on as prose.
    if "fi" not in (best, expected) and _PROSE.search(text) and "```" not in text:
        return OTHER
    return best
