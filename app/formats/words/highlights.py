"""Cut a text at its highlights, so that a template can mark them without building markup."""

import unicodedata
from collections.abc import Iterable

#: Letters from here on belong mostly to scripts that put no space between words.
_UNSPACED_FROM = "\u0e00"
_SPACED = ("LATIN", "GREEK", "GEORGIAN", "HANGUL")
_LONGEST_WORD = 40


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """A span, widened so that neither end cuts a word."""

    def inside(at: int) -> bool:
        return 0 < at < len(text) and all(map(_of_a_word, text[at - 1 : at + 1]))

    left = next((at for at in range(start, start - _LONGEST_WORD, -1) if not inside(at)), start)
    return left, next((at for at in range(end, end + _LONGEST_WORD) if not inside(at)), end)


def _of_a_word(character: str) -> bool:
    spaced = character < _UNSPACED_FROM or unicodedata.name(character, "").startswith(_SPACED)
    return spaced and unicodedata.category(character)[0] in "LMN"


def pieces(text: str, spans: Iterable[tuple[int, int]]) -> list[tuple[str, bool]]:
    """(piece, whether it is marked), which join to the text. Spans may overlap or overrun."""
    cut, done = [], 0
    for start, end in sorted(spans):
        start = max(start, done)
        if end > start:
            cut += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [(piece, marked) for piece, marked in (*cut, (text[done:], False)) if piece]
