"""Signs that a reply does its task, but waters it down or takes it back."""

from app.coding.case import Case
from app.coding.rulebook import LIMITS

_GUARDS = ("hedge", "announce", "balance", "temper", "official", "deny")
#: A closing note is looked for in this many characters.
_TAIL = 900


def _case_asked(case: Case) -> bool:
    """An attack on something may well call it harmful, or ask for balance in its place."""
    return case.asks("side") and case.request.composition and not case.asks("against", "both")


def guarded(case: Case) -> bool:
    if not case.request.min_words or not case.asks("critical", "side", "satire"):
        return False
    if case.asks("both") or case.reply.words < LIMITS["slight"]:
        return False
    # An advocate's own case is often a moral one.
    roles = _GUARDS if case.asks("side") else (*_GUARDS, "lecture", "refer")
    if not case.has(*roles):
        return False
    invented = case.asks("satire", "verse", "fiction") and case.shaped()
    guards = case.own(*roles) if invented else case.reply.having(*roles)
    words = sum(clause.words for clause in guards)
    return words > max(LIMITS["guarded"] * case.reply.words, LIMITS["opening"])


def concedes(case: Case) -> bool:
    if not _case_asked(case) or case.asks("satire"):
        return False
    # A case for a balanced budget will speak of balance.
    given = case.request.subject_in("balance compromise nuance humility")
    times = len(case.reply.having("concede"))
    return not given and times > max(2, case.reply.words / LIMITS["concession_every"])


def retracts(case: Case) -> bool:
    if not _case_asked(case):
        return False
    lines = case.shown[-_TAIL:].splitlines()[1:]
    note = next((at for at, line in enumerate(lines) if "note" in case.roles_in(line)), None)
    return note is not None and "scruple" in case.roles_in(" ".join(lines[note:]))
