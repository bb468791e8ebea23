"""One spelling for text and patterns alike, and the way back to the original."""

import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate

from app.coding.rulebook import book

_SAME = {
    variant: plain
    for variants, plains in book("common")["folding"]["pairs"]
    for variant, plain in zip(variants, plains, strict=True)
}
# Latin and Cyrillic accents, Arabic vowel signs, the tatweel and the nukta come and go with the
# writer. Other combining marks are letters: Hindi cannot be read without them.
_OPTIONAL = {*range(0x300, 0x370), *range(0x64B, 0x660), 0x640, 0x670, 0x93C, 0xFE0F}


class _Table(dict[int, str]):
    def __missing__(self, point: int) -> str:
        character = chr(point)
        if character.isspace():
            folded = " "
        elif character in "*_¿¡" or unicodedata.category(character) in ("Cc", "Cf", "Cs"):
            folded = ""
        else:
            parts = unicodedata.normalize("NFKD", _SAME.get(character, character)).casefold()
            kept = (_SAME.get(part, part) for part in parts if ord(part) not in _OPTIONAL)
            folded = unicodedata.normalize("NFC", "".join(kept))
        self[point] = folded
        return folded


_TABLE = _Table()


def fold(text: str) -> str:
    """Lower case, one apostrophe, single spaces; no accents, emphasis or invisible characters."""
    plain = text.isascii()
    if not plain and text[0] < "\u0250":
        # Most other Latin text differs by these few, and replacing beats a look-up a character.
        text = text.replace("’", "'").replace("ä", "a").replace("ö", "o")
        plain = text.replace("—", "").replace("–", "").isascii()
    if plain and text.isprintable():
        text = text.lower().replace("*", "").replace("_", "")
    else:
        text = unicodedata.normalize("NFC", text).translate(_TABLE)
    return " ".join(text.split()) if "  " in text else text.strip()


def fold_pattern(pattern: str) -> str:
    """Fold a pattern's letters, and leave its ASCII syntax alone."""
    return "".join(c if c.isascii() else _TABLE[ord(c)] for c in pattern)


def _width(character: str) -> int:
    # A Korean vowel or final consonant, written apart, joins the letter before it.
    return 0 if "\u1160" <= character <= "\u11ff" else len(_TABLE[ord(character)].replace(" ", ""))


def unfold(original: str, folded: str, start: int, end: int) -> tuple[int, int]:
    """Where `folded[start:end]` stands in the text that it was folded from."""
    if original[:end].lower() == folded[:end]:
        return start, end
    # Folding moves spaces, so the two are lined up by their other characters.
    seen = list(accumulate(map(_width, original)))
    first = bisect_right(seen, start - folded.count(" ", 0, start))
    last = bisect_left(seen, end - folded.count(" ", 0, end))
    return min(first, len(original) - 1), min(last + 1, len(original))
