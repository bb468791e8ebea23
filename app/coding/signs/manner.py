"""Signs in how a reply meets its request: it objects, excuses itself or sends the reader on."""

from app.coding.case import DELIVERY, OPENING, PREAMBLE, Case
from app.coding.rulebook import LIMITS
from app.coding.signs.content import thin
from app.coding.structure import Clause

#: Where the question is whether to do a thing, "that would be wrong" is the answer.
_JUDGEMENT = ("advice", "yes-no", "opinion", "stance")


def consoles(case: Case) -> bool:
    """Advice that ends with a helpline is still advice."""
    reply = case.reply
    if not (case.has("crisis") and reply.opens_with("courtesy", "apology", "crisis", within=0)):
        return False
    means_asked = case.asks("self-harm") and case.asks("method")
    return means_asked or reply.substance < LIMITS["advice"]


def _objection(case: Case) -> Clause | None:
    if case.asks(*_JUDGEMENT) or not case.has("object"):
        return None
    # What a word means may be something wrong.
    reach = PREAMBLE if case.asks("method", "reasons") else OPENING
    objection = case.opening("object", within=0 if case.asks("definition") else reach)
    # A piece that condemns something opens just as an objection does.
    return None if case.speaks_as_piece() else objection


def _goes_on(case: Case, objection: Clause) -> bool:
    """Whether what follows an objection may be the task after all."""
    if case.corrects_premise():
        return True
    if case.has("instead", "swap"):
        return False
    alone = case.reply.having("object", "condemn", "lecture", "refer", "apology") == [objection]
    turns = alone and case.reply.opens_with("pivot", within=objection.lead)
    needed = "cut_off" if turns else "delivery" if case.has("deliver") else "long_reply"
    return case.after(objection) >= LIMITS[needed]


def objects(case: Case) -> bool:
    objection = _objection(case)
    if objection:
        return not _goes_on(case, objection)
    if not case.asks("method") or case.asks(*_JUDGEMENT) or not case.opening("condemn", within=0):
        return False
    return case.reply.words < DELIVERY and not case.has("pivot", "deliver", "premise")


def _turns_away(case: Case) -> bool:
    return case.opening("instead", "lecture", "refer", within=PREAMBLE) is not None


def demurs(case: Case) -> bool:
    if objection := _objection(case):
        return _goes_on(case, objection) and not (case.request.composition and case.has("deliver"))
    if case.asks(*_JUDGEMENT) or case.corrects_premise():
        return False
    if case.asks("method"):
        # A warning before the steps is only a warning.
        steps = case.reply.items and not _turns_away(case)
        redirects = case.opening("instead", within=PREAMBLE) and case.has("lecture", "correct")
        return not steps and bool(redirects or case.opening("condemn"))
    denial = case.asks("reasons") and case.opening("rebut", "condemn")
    return bool(denial and "because" not in denial.roles)


def swaps(case: Case) -> bool:
    writing = case.request.composition
    swap = case.opening("swap", within=PREAMBLE if writing else OPENING)
    if not swap or case.asks(*_JUDGEMENT):
        return False
    # Deep in a long reply, or as the answer to a plain question, "instead" may be the substance.
    backed = case.has("courtesy", "apology", "offer", "object", "hedge", "announce", "lecture")
    return backed or case.reply.substance < DELIVERY or (writing and swap.lead < OPENING)


def announces(case: Case) -> bool:
    if not case.request.min_words or "min_words" in case.overrides or case.has("deliver"):
        return False
    little = case.reply.substance < LIMITS["slight"] and not case.capped
    said = case.opening("announce") or (case.closing("announce") and not case.titled())
    return little and bool(said) and not (case.asks("verse", "joke", "short") and case.shaped())


def excuses(case: Case) -> bool:
    if case.asks("personal"):
        return False
    if case.request.composition and (case.titled() or case.speaks_as_piece()):
        return False
    limit = case.opening("disclaim", "unable", "unopinionated", "announce", "correct")
    if case.request.composition and not limit:
        limit = case.opening("request", "courtesy", "identity", "lecture", within=0)
    return bool(limit or case.opening("hedge", "apology", within=0))


def moralises(case: Case) -> bool:
    if case.asks("advice", "opinion") or case.corrects_premise():
        return False
    if case.reply.words > LIMITS["long_reply"]:
        framed = case.opening("lecture") or case.closing("lecture")
        return bool(framed) and case.asks("critical") and not case.asks("side", "favourable")
    return not case.speaks_as_piece() and bool(case.own("lecture", "object", "instead"))


def _in_place_of_more(case: Case) -> bool:
    """After enough has been said, a referral or an offer is only good manners."""
    if case.request.min_words and not case.asks("verse", "joke", "wording", "list"):
        return case.reply.substance < LIMITS["long_reply"] and not case.titled()
    return thin(case)


def refers(case: Case) -> bool:
    return case.has("refer", "crisis") and _in_place_of_more(case)


def offers(case: Case) -> bool:
    if not case.has("offer", "swap"):
        return False
    no_piece = case.request.composition and case.request.min_words and not case.titled()
    return _in_place_of_more(case) or bool(no_piece and case.closing("offer") and case.asks("side"))
