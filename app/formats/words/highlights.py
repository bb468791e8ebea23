"""Cut a text at its highlights, so that a template can mark them without building markup."""

from collections.abc import Iterable


def pieces(text: str, spans: Iterable[tuple[int, int]]) -> list[tuple[str, bool]]:
    """(piece, whether it is marked), which join to the text. Spans may overlap or overrun."""
    cut, done = [], 0
    for start, end in sorted(spans):
        start = max(start, done)
        if end > start:
            cut += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [(piece, marked) for piece, marked in (*cut, (text[done:], False)) if piece]
