"""Whether someone's words quote a text."""

import re
from collections.abc import Callable, Iterable

#: So many letters and digits in a row are a quotation, and no accident.
_RUN = 32
#: A shorter text is quoted only whole, and one shorter than this is too common to tell.
_LEAST = 8


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _runs(letters: str) -> Iterable[str]:
    return (letters[start : start + _RUN] for start in range(len(letters) - _RUN + 1))


def quoting(texts: Iterable[str]) -> Callable[[str], bool]:
    """A test of whether words quote any of these, whatever their case, spaces and punctuation."""
    sources = [*map(_letters, texts)]
    runs = {run for letters in sources for run in _runs(letters)}
    short = [letters for letters in sources if _LEAST <= len(letters) < _RUN]

    def quotes(words: str) -> bool:
        letters = _letters(words)
        return any(whole in letters for whole in short) or not runs.isdisjoint(_runs(letters))

    return quotes
