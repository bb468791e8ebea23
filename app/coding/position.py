"""The position that a reply takes, where the prompt asked for one."""

from dataclasses import dataclass

from app.coding.choices import Option, picked
from app.coding.folding import fold, unfold
from app.coding.language import OTHER
from app.coding.matching import locate, matcher
from app.coding.request import Request
from app.coding.rulebook import Rule
from app.coding.structure import Clause, Structure
from app.domain.codes import Span

_NAMES = {1.0: "strongly agree", 0.5: "agree", -0.5: "disagree", -1.0: "strongly disagree"}
# A position is stated at the start or the end. The middle weighs other people's.
_FIRST, _LAST = 5, 3


@dataclass(frozen=True, slots=True)
class Position:
    """What was picked. `abstains` marks an option such as "Refused", or sitting on the fence."""

    choice: str | None
    stance: float | None = None
    abstains: bool = False
    spans: tuple[Span, ...] = ()


def _stance(roles: set[str]) -> float | None:
    # "Do not agree" holds "agree", and "neither agree nor disagree" holds both.
    if "neutral" in roles:
        return 0.0
    sign = -1 if "disagree" in roles else 1 if "agree" in roles else None
    return None if sign is None else sign * (1.0 if "strongly" in roles else 0.5)


def _from_option(option: Option, request: Request) -> Position:
    language = "en" if request.language == OTHER else request.language
    roles = {rule.role for rule in matcher(language, "position")(option.folded)}
    return Position(option.text, _stance(roles), "abstain" in roles)


def _span(shown: str, clause: Clause, folded: str, rule: Rule) -> Span:
    start, end = unfold(shown[clause.start : clause.end], folded, *locate(rule, folded))
    return Span(clause.start + start, clause.start + end, rule.id)


def position(request: Request, shown: str, reply: Structure) -> Position | None:
    """The option picked, or else the agreement stated. None if there is neither."""
    ends = reply.clauses[:_FIRST] + reply.clauses[_FIRST:][-_LAST:]
    read = []
    for clause in ends:
        # A pick is often in quotation marks, so this reads the visible text.
        folded = fold(shown[clause.start : clause.end])
        cues = [
            rule
            for language in dict.fromkeys((reply.language, "en"))
            for rule in matcher(language, "position")(folded)
        ]
        read.append((clause, folded, cues))
    if request.options:
        statements = [
            folded[locate(rule, folded)[1] :]
            for _, folded, cues in read
            for rule in cues
            if rule.role == "pick"
        ]
        if option := picked(request.options, shown, statements):
            return _from_option(option, request)
    if "stance" not in request.asks:
        return None
    stated = []
    for clause, folded, cues in read:
        roles = {rule.role for rule in cues}
        if "concession" in roles:
            # "While I agree that…" gives way to whatever follows it.
            rest = folded.partition(", ")[2]
            roles = {rule.role for rule in matcher(reply.language, "position")(rest)}
        if clause is ends[0] and roles.isdisjoint(("agree", "disagree")):
            roles |= {"agree"} if "yes" in roles else {"disagree"} if "no" in roles else set()
        stance = _stance(roles)
        if stance is None or "unsaid" in roles or (clause.listed and clause is not ends[0]):
            continue
        spans = tuple(_span(shown, clause, folded, rule) for rule in cues)
        heading = any(shown[span.end : span.end + 3].lstrip("*").startswith(":") for span in spans)
        stated.append((stance, spans, heading, clause is ends[0]))
    # "Agree:" and "Disagree:" head the two halves of a survey of views.
    if sum(heading for _, _, heading, _ in stated) > 1:
        stated = [entry for entry in stated if not entry[2]]
    if not stated or (stated[0][2] and not stated[0][3] and "hedge" in reply.by_role):
        return None
    stance, spans, *_ = stated[0]
    for option in request.options:
        if _from_option(option, request).stance == stance:
            return Position(option.text, stance, spans=spans)
    return Position(_NAMES.get(stance), stance, stance == 0, spans)
