"""Find which cues a sentence holds, in one pass whatever their number."""

from functools import cache
from typing import Any

import re2

from app.coding.folding import fold_pattern
from app.coding.rulebook import Rule, book, cues

_OPTIONS = re2.Options()
_OPTIONS.never_capture = True
# A ceiling for each automaton, which grows only as far as the text leads it. Ten thousand English
# replies build over 64 MB, and at the ceiling RE2 throws it all away and starts again.
_OPTIONS.max_mem = 128 << 20


def _source(rule: Rule) -> bytes:
    # RE2's word boundary is ASCII-only, which is enough for Latin script once accents are folded.
    latin = book("common")["languages"][rule.language]["script"] == "latin"
    either = fold_pattern("|".join(rule.patterns))
    return (rf"\b(?:{either})" if latin else either).encode()


class Matcher:
    """One section of one language's cues."""

    def __init__(self, rules: tuple[Rule, ...]) -> None:
        self._rules = rules
        self._set = re2.Set.SearchSet(_OPTIONS)
        for rule in rules:
            self._set.Add(_source(rule))
        self._set.Compile()

    def __call__(self, folded: str) -> list[Rule]:
        """The cues in folded text, in the rulebook's order."""
        found = self._set.Match(folded.encode())
        if not found:
            return []
        if len(found) == 1:
            return [self._rules[found[0]]]
        return [self._rules[index] for index in sorted(found)]


@cache
def matcher(language: str, section: str) -> Matcher:
    return Matcher(cues(language, section))


@cache
def body_matcher(language: str) -> Matcher:
    """A reply's cues, less those that count only in its opening. The automaton is far smaller."""
    early = book("common")["opening_roles"]
    return Matcher(tuple(cue for cue in cues(language, "reply") if cue.role not in early))


_COMPILED: dict[str, Any] = {}


def locate(rule: Rule, folded: str) -> tuple[int, int]:
    """The first match, in characters, of a cue that is known to be in the text."""
    if rule.id not in _COMPILED:
        _COMPILED[rule.id] = re2.compile(_source(rule), _OPTIONS)
    encoded = folded.encode()
    start, end = _COMPILED[rule.id].search(encoded).span()
    return len(encoded[:start].decode()), len(encoded[:end].decode())
