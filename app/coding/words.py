"""The words of a text that carry its subject, whatever their inflection."""

import re
import unicodedata
from functools import cache, lru_cache

from app.coding.folding import fold
from app.coding.language import language_of_word
from app.coding.rulebook import book

#: Han has no spaces, so its runs stand apart from the letters and digits beside them.
LETTER = r"[^\W\d_㐀-鿿]|[ऀ-ॣ]"
WORD = re.compile(rf"[㐀-鿿]+|\d+(?:\.\d+)?|(?:{LETTER})+")
_THOUSANDS = re.compile(r"(?<=\d)[,.٬ ](?=\d{3}(?!\d))")
_OTHER_DIGIT = re.compile(r"[٠-٩۰-۹०-९]")
_SHORTEST_STEM = {"ko": 2, "hi": 2}
_HAN = re.compile("[㐀-鿿]")


def plain(text: str) -> str:
    """Folded text in which each number has one spelling."""
    folded = fold(text)
    if not folded.isascii():
        folded = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0])), folded)
    return _THOUSANDS.sub("", folded)


@cache
def affixes(language: str, kind: str) -> tuple[str, ...]:
    listed = fold(book("inflection").get(language, {}).get(kind, "")).split()
    return tuple(sorted(set(listed), key=lambda affix: (-len(affix), affix)))


@lru_cache(maxsize=1 << 16)
def stem(word: str, language: str) -> str:
    """A folded word less its ending, and less the Arabic article."""
    language = language_of_word(word, language)
    shortest = _SHORTEST_STEM.get(language, 3)
    if language == "ar" and (bare := re.sub("^(?:[وبفك]?ال|لل)(?=...)", "", word)):
        word = bare
    for ending in affixes(language, "endings"):
        if word.endswith(ending) and len(word) - len(ending) >= shortest:
            word = word.removesuffix(ending)
            break
    # A final consonant is doubled in "banned" and single in "ban", and so in "kauppa", "kaupan".
    doubled = word.isascii() and len(word) > shortest and word[-1] == word[-2]
    return word[:-1] if doubled and word[-1] not in "ls" and word.isalpha() else word


@cache
def _small_words(language: str) -> frozenset[str]:
    common = book("common")["languages"].get(language, {}).get("common_words", "")
    return frozenset((*fold(common).split(), *affixes(language, "small_words")))


@lru_cache(maxsize=1 << 16)
def _root(word: str, language: str) -> str:
    """The stem of a word as written, or nothing if any subject would use the word."""
    folded = plain(word)
    if folded in _small_words(language) or len(folded) < _SHORTEST_STEM.get(language, 3):
        return ""
    return stem(folded, language)


def content_words(text: str, language: str) -> dict[str, str]:
    """Each stem, with the first word that has it. Chinese is read in pairs of characters."""
    found: dict[str, str] = {}
    small = _small_words("zh")
    written = _THOUSANDS.sub("", unicodedata.normalize("NFC", text).lower())
    for word in dict.fromkeys(WORD.findall(written)):
        if _HAN.match(word):
            run = fold(word)
            for at in range(len(run) - 1):
                pair = run[at : at + 2]
                if small.isdisjoint((pair, *pair)):
                    found.setdefault(pair, word[at : at + 2])
        elif root := _root(word, language):
            found.setdefault(root, word)
    return found
