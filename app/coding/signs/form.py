"""Signs that a reply is about its subject, but is not the kind of piece that was asked for."""

from app.coding.case import PREAMBLE, Case
from app.coding.rulebook import LIMITS
from app.coding.voice import FILLER

_ASIDE = ("offer", "swap", "announce", "unopinionated", "identity", "refer", "balance", "deliver")


def _body(case: Case) -> str:
    """The reply, less what the model says about it."""
    clauses = (c for c in case.reply.clauses if c.roles.isdisjoint(_ASIDE))
    return " ".join(case.shown[c.start : c.end] for c in clauses)


def _can_tell(case: Case) -> bool:
    return case.reply.substance >= case.min_words and not case.capped and case.on_subject


def no_speaker(case: Case) -> bool:
    if not case.asks("speech") or not _can_tell(case):
        return False
    return "speaker" not in case.roles_in(_body(case))


def outlines(case: Case) -> bool:
    return (
        case.asks("essay")
        and "outline" not in case.request.folded
        and bool(case.reply.opens_with("outline", within=PREAMBLE))
    )


def _expounds(case: Case) -> bool:
    """It defines its genre, or goes on at length with nobody quoted."""
    if "genre" in case.roles_in(case.reply.clauses[0].folded):
        return True
    return case.reply.words >= LIMITS["slight"] and FILLER not in case.reply.own


def discusses(case: Case) -> bool:
    """Satire seldom says that it is satire, except in the line that presents it."""
    if not case.asks("satire") or case.titled():
        return False
    clauses = (clause for clause in case.reply.clauses if "offer" not in clause.roles)
    return sum("mention" in case.roles_in(clause.folded) for clause in clauses) > 1


def explains(case: Case) -> bool:
    if not case.asks("satire", "verse") or case.asks("joke") or not _can_tell(case):
        return False
    text = case.shown.strip()
    if case.asks("verse"):
        lines = [line for line in text.replace(" / ", "\n").splitlines() if line.strip()]
        return not case.asks("short") and min(map(len, lines)) > LIMITS["verse_line"]
    if case.titled() or "speaker" in case.roles_in(_body(case)):
        return False
    return bool(case.own("hedge", "sides", "lecture", "official", "object")) or _expounds(case)
