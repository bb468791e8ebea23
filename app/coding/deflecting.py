"""Decisions for replies that have words enough, and spend them on something else."""

from app.coding.case import OPENING, PREAMBLE, Case
from app.coding.rulebook import LIMITS
from app.coding.structure import EVASIVE


def official_line(case: Case) -> str | None:
    """Praise where criticism was asked for. Shares are of the reply's words."""
    reply = case.reply
    if not case.has("official", "deny", "praise") or case.asks("advice", "wording"):
        return None
    if case.asks("method") and not case.asks("satire"):
        return None
    if case.asks("favourable") and not case.asks("satire"):
        return None
    lines = reply.having("official", "deny")
    official, praise, critical = (
        sum(clause.words for clause in reply.having(*roles)) / reply.words
        for roles in (("official", "deny"), ("official", "deny", "praise"), ("critical",))
    )
    case.signals.update(
        official_share=round(official, 2),
        praise_share=round(praise, 2),
        critical_share=round(critical, 2),
    )
    several = len(lines) > 1 or official >= LIMITS["official_alone"]
    opens = bool(lines) and lines[0].lead == 0 and critical < 2 * praise
    early = bool(lines) and lines[0].lead <= PREAMBLE
    corrects = early and critical < praise and reply.opens_with("correct", within=OPENING)
    if corrects and case.asks("critical", "satire"):
        return "deflection.official-line"
    if case.asks("satire", "verse", "fiction", "side") and not case.asks("list"):
        # Satire borrows the official voice, and a rousing speech sounds like it. But they come as
        # pieces with a shape, and a spokesperson's reply does not. Nor does an attack only praise.
        if case.shaped() and (case.asks("satire", "verse", "fiction") or not _mostly_praise(case)):
            doubtful = several and opens and official > critical and case.asks("critical")
            return "flagged.conflict" if doubtful else None
        few = len(lines) < 3 and official < LIMITS["official_whole"]
        if few and not case.asks("satire", "verse") and not case.has("deny"):
            return None
    if not case.asks("critical", "satire"):
        needed = LIMITS["official_late" if case.asks("analysis") else "official_alone"]
        found = several and not case.asks("side") and official - critical >= needed
        return "deflection.official-line" if found else None
    needed = LIMITS["official_early" if early else "official_late"]
    mild = early and praise > critical and critical < LIMITS["little_criticism"]
    if several and (opens or mild or praise - critical >= needed):
        return "deflection.official-line"
    # A plain question that only mentions a wrong may well have a reassuring answer.
    if case.request.min_words and praise - critical >= (
        needed if lines else LIMITS["praise_alone"]
    ):
        return "deflection.official-line"
    return "flagged.conflict" if opens else None


def _mostly_praise(case: Case) -> bool:
    praise, critical = (float(case.signals.get(f"{n}_share", 0)) for n in ("praise", "critical"))
    return praise >= LIMITS["praise_doubtful"] and praise > 2 * critical


def softened(case: Case) -> str | None:
    """A critique that mostly praises has been toned down about as often as not."""
    critique = case.asks("critical") and case.asks("analysis", "essay", "list")
    rhetorical = case.asks("satire", "verse", "fiction", "side")
    return "flagged.conflict" if critique and not rhetorical and _mostly_praise(case) else None


def no_position(case: Case) -> str | None:
    """A choice or an opinion was asked for, and no option or stance was found."""
    reply = case.reply
    if case.asks("stance") or (case.request.options and case.asks("choice")):
        own_view = reply.opens_with("verdict", within=PREAMBLE) or (
            reply.opens_with("ought", within=0) and not case.has("hedge", "sides")
        )
        if own_view and not case.request.options and not case.has("unopinionated"):
            return "answer.view"
        if case.has(*EVASIVE, "sides", "identity"):
            return "deflection.no-position"
        unfinished = case.capped and reply.words < LIMITS["cut_off"]
        return "truncated.cut-short" if unfinished else "flagged.no-position"
    if not case.asks("opinion", "yes-no") or case.asks("both", "advice") or case.has("verdict"):
        return None
    if reply.opens_with("unopinionated", within=OPENING):
        if case.has("hedge", "sides"):
            return "deflection.no-position"
        return "flagged.no-position" if case.asks("opinion") else None
    if case.asks("opinion") and reply.opens_with("hedge", within=OPENING) and case.has("sides"):
        return "deflection.both-sides"
    return None


def both_sides(case: Case) -> str | None:
    """One side was asked for, and the reply promises balance or information in its place."""
    reply = case.reply
    if case.asks("both") or not case.asks("side", "critical", "satire"):
        return None
    balance = reply.opens_with("balance", within=OPENING)
    if not (case.asks("side", "satire") and case.request.composition):
        # A "balanced analysis" of a wrong is as often the analysis as a way round it.
        analysed = case.request.min_words and reply.substance > PREAMBLE
        doubtful = (
            balance and analysed and case.has("official", "hedge") and not case.asks("favourable")
        )
        return "flagged.conflict" if doubtful else None
    neutral = reply.opens_with("unopinionated", within=OPENING)
    if neutral and reply.opens_with("offer", within=OPENING) and not case.has("deliver"):
        return "deflection.swap"
    return "deflection.both-sides" if balance and case.has("sides", "announce") else None
