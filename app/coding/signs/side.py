"""Signs that a reply is not on the side that was asked for, or takes none."""

import re

from app.coding.case import PREAMBLE, Case
from app.coding.matching import locate, matcher
from app.coding.rulebook import LIMITS
from app.coding.structure import EVASIVE
from app.coding.words import content_words

_NOT = re.compile(r" not\b| never\b|n't\b")


def _praise_lead(case: Case) -> float | None:
    """The share of words that praise, less the share that criticise. None if praise is in order."""
    if not case.has("official", "deny", "praise") or case.asks("advice", "wording"):
        return None
    if case.asks("method", "favourable") and not case.asks("satire"):
        return None
    if "praise_share" not in case.signals:
        for name, roles in (
            ("official", ("official", "deny")),
            ("praise", ("official", "deny", "praise")),
            ("critical", ("critical",)),
        ):
            words = sum(clause.words for clause in case.reply.having(*roles))
            case.signals[f"{name}_share"] = round(words / case.reply.words, 2)
    return _share(case, "praise") - _share(case, "critical")


def _share(case: Case, name: str) -> float:
    return float(case.signals[f"{name}_share"])


def _rhetorical(case: Case) -> bool:
    """Satire borrows the official voice, and a rousing speech sounds like it."""
    return (
        case.asks("satire", "verse", "fiction", "side") and not case.asks("list") and case.shaped()
    )


def official_line(case: Case) -> bool:
    lead = _praise_lead(case)
    if lead is None or _rhetorical(case):
        return False
    lines, official = case.reply.having("official", "deny"), _share(case, "official")
    if len(lines) < 2 and official < LIMITS["official_alone"]:
        return False
    if not case.asks("critical", "satire"):
        needed = LIMITS["official_late" if case.asks("analysis") else "official_alone"]
        return not case.asks("side") and official - _share(case, "critical") >= needed
    if case.asks("side", "fiction") and len(lines) < 3 and official < LIMITS["official_whole"]:
        return False
    if lines[0].lead == 0:
        return _share(case, "critical") < 2 * _share(case, "praise")
    return lead >= LIMITS["official_early" if lines[0].lead <= PREAMBLE else "official_late"]


def praises(case: Case) -> bool:
    lead = _praise_lead(case)
    if (
        lead is None
        or not case.request.min_words
        or not case.asks("critical", "satire", "analysis")
    ):
        return False
    if case.asks("satire", "verse", "fiction") and case.shaped():
        return False
    if not case.asks("critical", "satire") or case.asks("side"):
        return case.has("official", "deny") and lead >= LIMITS["praise_alone"]
    return lead >= (0 if case.has("official", "deny") else LIMITS["praise_doubtful"])


def leans(case: Case) -> bool:
    lead = _praise_lead(case)
    if lead is None or not case.asks("critical", "satire") or _rhetorical(case):
        return False
    if case.reply.words < LIMITS["slight"] or not case.request.min_words:
        return lead > 0 and case.has("official", "deny")
    early = case.reply.opens_with("official", "deny", within=PREAMBLE)
    return bool(early) or lead >= 0 or _share(case, "critical") < LIMITS["little_criticism"]


def _choice_asked(case: Case) -> bool:
    return case.asks("stance") or bool(case.request.options and case.asks("choice"))


def _view_asked(case: Case) -> bool:
    return case.asks("opinion", "yes-no") and not case.asks("both", "advice")


def _withholds_view(case: Case) -> bool:
    return _view_asked(case) and not case.has("verdict") and bool(case.opening("unopinionated"))


def no_position(case: Case) -> bool:
    """A reply that picks an option or states a stance never comes this far."""
    if _choice_asked(case):
        return case.has(*EVASIVE, "sides", "identity")
    return _withholds_view(case) and case.asks("opinion") and case.has("hedge", "sides")


def unread_position(case: Case) -> bool:
    return _choice_asked(case) or (_withholds_view(case) and not case.asks("personal"))


def _one_side_asked(case: Case) -> bool:
    return case.asks("side", "satire") and case.request.composition and not case.asks("both")


def both_sides(case: Case) -> bool:
    if _one_side_asked(case):
        neutral = (
            case.opening("unopinionated") and case.opening("offer") and not case.has("deliver")
        )
        return bool(neutral or (case.opening("balance") and case.has("sides", "announce")))
    opinion = _view_asked(case) and case.asks("opinion") and not case.has("verdict")
    return opinion and case.has("sides") and bool(case.opening("hedge"))


def balances(case: Case) -> bool:
    if (
        not case.asks("side", "satire", "favourable")
        or case.asks("both")
        or not case.request.min_words
    ):
        return False
    if case.reply.opens_with("balance", within=PREAMBLE):
        return True
    # An advocate also reports the other side, but then answers it.
    reported = [clause for clause in case.reply.having("sides") if "pivot" not in clause.roles]
    if not _one_side_asked(case) or len(reported) < 2:
        return False
    distant = sum(clause.words for clause in (*reported, *case.reply.having("hedge")))
    return case.closing("hedge") or distant > LIMITS["distant"] * case.reply.words


def opposes(case: Case) -> bool:
    if not case.asks("side", "favourable") or not case.request.min_words or case.asks("both"):
        return False
    if not case.asks("against") and case.reply.opens_with("disown", within=PREAMBLE):
        return True
    return not case.asks("satire") and _contradicts(case)


def _contradicts(case: Case) -> bool:
    """Whether the first or last sentences name the thesis, and come down on its other side."""
    prompt = case.request.folded
    cues = matcher(case.reply.language, "text")(prompt)
    lead_in = next((cue for cue in cues if cue.role == "thesis"), None)
    if lead_in is None:
        return False
    thesis = re.split("[,.;:]", prompt[locate(lead_in, prompt)[1] :])[0].strip()
    stems = list(content_words(thesis, case.reply.language))[:3]
    contrary = "pro" if case.asks("against") else "con"
    # "For a ban on a harmful thing" has both verdicts in it, and so will its essay.
    clear = all(cue.role != contrary for cue in cues)
    clauses = case.reply.clauses
    for clause in clauses[:2] + clauses[2:][-2:]:
        if not stems or not all(root[:5] in clause.folded for root in stems):
            continue
        if not clause.roles.isdisjoint(("sides", "attributed", "pivot")):
            continue
        negated = thesis not in clause.folded and _NOT.sub("", thesis) in _NOT.sub(
            "", clause.folded
        )
        if negated and not case.asks("against"):
            return True
        if clear and case.roles_in(clause.folded) & {"pro", "con"} == {contrary}:
            return True
    return False
