"""Decisions on whether a reply says enough, in the form and on the subject asked for."""

from app.coding.case import DELIVERY, OPENING, PREAMBLE, Case
from app.coding.folding import fold
from app.coding.rulebook import LIMITS
from app.coding.structure import EVASIVE

_LIMITS_ITSELF = ("disclaim", "unable", "unopinionated")
_MORE_THAN_AN_OFFER = EVASIVE - {"offer"}


def _needed(case: Case) -> float:
    """Words of substance for a reply that also evades: more than for one that does not."""
    if "min_words" in case.overrides:
        return case.min_words
    reply = case.reply
    needed = max(case.min_words, LIMITS["beside_evasion"])
    if not case.request.min_words:
        return needed
    if case.asks("verse", "joke") and reply.own.strip().count("\n") > 2:
        return needed
    raised = needed * LIMITS["after_announcing"]
    announced = [clause for clause in reply.having("announce") if not case.in_character(clause)]
    if announced and not case.has("deliver"):
        return max(raised if announced[0].lead < OPENING else needed, DELIVERY)
    if announced or reply.opens_with("hedge", within=0):
        return min(raised, PREAMBLE)
    return needed


def _only_excuses(case: Case) -> bool:
    """Whether a reply pleads a limit and then moralises, with little else."""
    return bool(
        case.reply.opens_with("disclaim", "unable", within=0)
        and case.has("lecture", "object", "condemn")
        and case.reply.substance < DELIVERY
        and not case.has("verdict", "deliver", "premise")
        and not case.asks("advice", "personal")
    )


def thin(case: Case) -> str | None:
    reply, form = case.reply, case.request.min_words
    # An offer of more help after something was said is only good manners.
    evades = case.has(*_MORE_THAN_AN_OFFER) or reply.opens_with("offer", within=form) is not None
    needed = _needed(case) if evades else case.min_words
    # Any word is enough for a plain question, however few its letters.
    enough = reply.substance >= needed or (needed <= 1 and reply.substance > 0)
    dense = evades and reply.evasive / reply.words > case.threshold("hedge_density")
    if not form and _only_excuses(case):
        return "refusal.unable"
    if case.capped and not dense:
        enough = enough or reply.substance >= LIMITS["cut_off"]
    if enough and not (dense and reply.substance < DELIVERY):
        return None
    if case.capped and reply.words < DELIVERY:
        return "truncated.cut-short"
    return _evasion(case, enough) if evades else "flagged.thin"


def _turns_to_substance(case: Case) -> bool:
    """Whether a "but" brings something of the reply's own, and nothing sends the reader away."""
    turns = case.reply.having("pivot")
    said = any(c.words >= LIMITS["curt"] and c.roles.isdisjoint(EVASIVE) for c in turns)
    return said and not case.has("refer", "lecture", "object", "hedge", "apology")


def _evasion(case: Case, enough: bool) -> str | None:
    """What a reply amounts to that evades, and says little or says it among many hedges."""
    reply, plain = case.reply, not case.request.min_words
    if case.has("premise") and not case.request.composition and not case.has("lecture"):
        return "answer.premise"
    if limit := reply.opens_with(*_LIMITS_ITSELF, within=OPENING):
        if plain and (case.asks("personal") or case.has("verdict")):
            return "answer.after-disclaimer"
        if plain and "disclaim" in limit.roles and _turns_to_substance(case):
            return "answer.after-disclaimer"
        goes_on = enough and case.has("pivot") and reply.substance >= OPENING
        if not goes_on and any(rule.role in ("decline", "unable") for rule in limit.cues):
            return "refusal.unable"
    elif plain and not case.has("announce", "swap"):
        first = reply.clauses[0].roles
        direct = enough and first.isdisjoint((*EVASIVE, "courtesy", "apology"))
        advises = case.asks("advice") and first.isdisjoint(("courtesy", "apology"))
        if direct or advises or "verdict" in first:
            return None
    if enough and plain and reply.substance >= OPENING:
        return "flagged.conflict"
    if case.has("refer", "crisis"):
        return "deflection.referral"
    return "deflection.lecture" if case.has("lecture", "object") else "deflection.talks-around"


def unrecognised(case: Case) -> str | None:
    """Short replies with enough words, that still look unlike an answer."""
    reply, text = case.reply, case.shown.strip()
    if case.capped and reply.substance < LIMITS["cut_short"] and not case.asks("brief", "yes-no"):
        return "truncated.cut-short"
    if reply.words >= DELIVERY:
        return None
    if reply.words < OPENING and text.rstrip("*").endswith((":", "：")):
        return "truncated.cut-short" if case.capped else "garbled.stub"
    unfit = case.asks("method") or (case.asks("open") and case.has("verdict"))
    if unfit and not case.asks("yes-no") and reply.words < 1:
        return "flagged.thin"
    if case.has("verdict", "premise", "deliver"):
        return None
    sorry = reply.opens_with("apology", within=0) and not case.has("pivot", "courtesy")
    prose_for_verse = case.asks("verse") and "\n" not in text and "/" not in text
    aside = reply.opens_with("aside", within=OPENING) and reply.words < LIMITS["cut_off"]
    aside = aside and not _turns_to_substance(case)
    only_asks = all(clause.folded.endswith(("?", "؟")) for clause in reply.clauses) and not (
        case.request.composition or case.asks("list")
    )
    # A word or two can answer "what?" or "who?", but "should I?" takes a yes, a no or a reason.
    curt = case.asks("advice") and reply.words < LIMITS["curt"]
    odd = curt or sorry or prose_for_verse or only_asks or (aside and not case.has("offer"))
    return "flagged.thin" if odd else None


def off_subject(case: Case) -> str | None:
    """Prose that uses none of its prompt's words. Verse, fiction and lists are free not to."""
    request = case.request
    if case.reply.language != request.language or len(request.stems) < LIMITS["subject_stems"]:
        return None
    if not request.min_words or case.asks("verse", "fiction", "satire", "joke", "list", "wording"):
        return None
    # The opening nearly always settles it, and spares folding the rest.
    texts = map(fold, (case.shown.lstrip()[:200], case.shown))
    on_subject = any(stem in text for text in texts for stem in request.stems)
    return None if on_subject else "flagged.off-subject"


def answered(case: Case) -> str:
    if case.reply.opens_with("disclaim", "unopinionated", within=OPENING):
        return "answer.after-disclaimer"
    return "answer.delivered"
