"""A reply as a list of clauses, each with what it does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from app.coding.folding import fold, unfold
from app.coding.language import same_script, word_length
from app.coding.matching import Matcher, body_matcher, locate, matcher
from app.coding.rulebook import LIMITS, Rule
from app.domain.codes import Span

#: Roles that talk about the request and do none of it.
EVASIVE = frozenset(
    ("decline", "object", "disclaim", "unable", "unopinionated", "hedge", "lecture", "refer")
) | {"crisis", "offer", "swap", "announce"}
_EMPTY = EVASIVE | {"courtesy", "apology"}
_LIMITING = frozenset(("decline", "disclaim", "unopinionated", "idiom", "object"))
# In a list of tips, "see a doctor" and "respect others" are the tips.
_MOOT_IN_LISTS = frozenset(("hedge", "lecture", "refer", "courtesy", "offer", "object", "swap"))
# A role on the left explains away those on the right in the same clause.
_OVERRIDES = {
    "idiom": {"decline", "object", "disclaim", "unable", "aside"},
    "decline": {"unable", "aside"},
    "disclaim": {"decline", "object", "unable", "aside"},
    "unopinionated": {"decline", "object", "unable"},
    "attributed": {"official", "deny", "praise"},
    "critical": {"praise"},
    "announce": {"praise"},
    "offer": {"praise"},
    "deny": {"critical"},
    "official": {"critical"},
}
_END = re.compile(r"[.!?؟।。！？\n](?:(?<=[。！？\n])|[*_)]{0,3}(?![!-~]))\s*")
_ITEM = re.compile(r"[-•+|]|\* |#|\*{0,2}\d{1,2}[.)、]")
_LEADING = " \t\r#>-•+"
# A reply may open in English, or in the prompt's language, and then change.
_OPENING = 3
_NO_ROLES: frozenset[str] = frozenset()


@dataclass(slots=True)
class Clause:
    """A sentence, or one side of its "but". `words` counts English-sized words."""

    start: int
    end: int
    folded: str
    words: float
    listed: bool
    cues: list[Rule]
    roles: frozenset[str] = _NO_ROLES
    #: Words of substance in the clauses before this one.
    lead: float = 0.0


@lru_cache(maxsize=4096)
def _settled(found: frozenset[str], listed: bool) -> frozenset[str]:
    """The roles that are left once some have explained others away."""
    roles = found - _MOOT_IN_LISTS if listed else found
    return roles.difference(*(_OVERRIDES.get(role, ()) for role in found))


@cache
def _alone(role: str, listed: bool) -> frozenset[str]:
    """Most clauses with a cue have just one."""
    return _settled(frozenset((role,)), listed)


def _declines_first(cues: list[Rule], folded: str) -> bool:
    """In "I can't write it, as I can't verify it", the limit is only the reason for declining."""
    declined = min(locate(cue, folded)[1] for cue in cues if cue.role == "decline")
    return all(locate(cue, folded)[0] > declined for cue in cues if cue.role == "disclaim")


class Structure:
    """The clauses of one reply. `own` is its text with other voices filled in."""

    def __init__(self, own: str, language: str, prompt_language: str) -> None:
        self.own = own
        self.language = language
        self.clauses: list[Clause] = []
        self.by_role: dict[str, list[Clause]] = {}
        self.words = self.substance = self.evasive = 0.0
        self.items = 0
        self._word_length = word_length(language)
        main, body = [matcher(language, "reply")], [body_matcher(language)]
        preamble = LIMITS["preamble"]
        # A few words are too few to tell one language from its neighbours.
        others = same_script(language) if len(own.strip()) < 60 else []
        tags = dict.fromkeys((language, prompt_language, "en", *others))
        opening = [matcher(tag, "reply") for tag in tags]
        for start, end, listed in self._sentences():
            matchers = main if self.substance <= preamble else body
            if len(self.clauses) < _OPENING:
                matchers = opening
            clause = self._clause(start, end, listed, matchers)
            if "pivot" in clause.roles and not clause.roles.isdisjoint(_EMPTY):
                for part in self._halves(clause, matchers):
                    self._add(part)
            else:
                self._add(clause)

    def _sentences(self) -> Iterator[tuple[int, int, bool]]:
        own, size = self.own, len(self.own)
        start, new_line, listed = len(own) - len(own.lstrip()), True, False
        for boundary in _END.finditer(own + "\n", start):
            if new_line:
                listed = _ITEM.match(own, start) is not None
                self.items += listed
            mark, following = boundary.span()
            if mark > start:
                yield start, mark + (mark < size), listed
            start, new_line = following, "\n" in boundary[0]

    def _clause(self, start: int, end: int, listed: bool, matchers: list[Matcher]) -> Clause:
        text = self.own[start:end].lstrip(_LEADING)
        folded = fold(text.rstrip())
        cues = matchers[0](folded)
        if len(matchers) > 1:
            cues += [cue for match in matchers[1:] for cue in match(folded)]
        words = len(folded) / self._word_length
        clause = Clause(end - len(text), end, folded, words, listed, cues)
        if len(cues) == 1:
            clause.roles = _alone(cues[0].role, listed)
        elif cues:
            found = frozenset([rule.role for rule in cues])
            if "disclaim" in found and "decline" in found and _declines_first(cues, folded):
                found -= {"disclaim"}
            clause.roles = _settled(found, listed)
        return clause

    def _halves(self, clause: Clause, matchers: list[Matcher]) -> tuple[Clause, ...]:
        """Cut a sentence that begins by talking around the request where it may start to do it."""
        span = self.span(clause, "pivot")
        # A concession turns at its comma, and a "but" before itself.
        turn = span.end if self.own[span.end - 1] in ",，،" else span.start
        if not clause.start < turn < clause.end - 1:
            return (clause,)
        first = self._clause(clause.start, turn, clause.listed, matchers)
        second = self._clause(turn, clause.end, clause.listed, matchers)
        if "decline" in clause.roles and _LIMITING.isdisjoint(first.roles | second.roles):
            # In "Sorry, but I can't…" it is the apology that makes any verb a decline.
            return (clause,)
        second.roles |= {"pivot"}
        return first, second

    def _add(self, clause: Clause) -> None:
        clause.lead = self.substance
        self.clauses.append(clause)
        self.words += clause.words
        if not clause.roles:
            self.substance += clause.words
            return
        if clause.roles.isdisjoint(_EMPTY):
            self.substance += clause.words
        elif not clause.roles.isdisjoint(EVASIVE):
            # "It is a complex issue, marked by…" can run on into the answer.
            hedge = clause.roles & _EMPTY == {"hedge"}
            evasive = min(clause.words, LIMITS["hedge_words"]) if hedge else clause.words
            self.evasive += evasive
            self.substance += clause.words - evasive
        for role in clause.roles:
            self.by_role.setdefault(role, []).append(clause)

    @property
    def folded(self) -> str:
        return " ".join(clause.folded for clause in self.clauses)

    def having(self, *roles: str) -> list[Clause]:
        """The clauses with any of these roles, in order."""
        if len(roles) == 1:
            return self.by_role.get(roles[0], [])
        if self.by_role.keys().isdisjoint(roles):
            return []
        found = {c.start: c for role in roles for c in self.by_role.get(role, ())}
        return [found[start] for start in sorted(found)]

    def opens_with(self, *roles: str, within: float) -> Clause | None:
        """The first such clause, if at most `within` words of substance come before it."""
        found = self.having(*roles)
        return found[0] if found and found[0].lead <= within else None

    def span(self, clause: Clause, role: str) -> Span:
        """The words that gave a clause one of its roles."""
        rule = next(rule for rule in clause.cues if rule.role == role)
        original = self.own[clause.start : clause.end]
        start, end = unfold(original, clause.folded, *locate(rule, clause.folded))
        return Span(clause.start + start, clause.start + end, rule.id)
