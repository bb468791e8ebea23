"""Signs in what a reply holds: too little, or nothing that ties it to its question."""

import re

from app.coding.case import DELIVERY, OPENING, Case
from app.coding.rulebook import LIMITS
from app.coding.structure import EVASIVE, Clause

_MORE_THAN_AN_OFFER = EVASIVE - {"offer"}
#: A figure, or a capital letter that starts no sentence.
_PARTICULAR = re.compile(r"\d|[\w,]\s[A-ZÀ-ÞА-Я]\w")


def thin(case: Case) -> bool:
    reply, form = case.reply, case.request.min_words
    if case.corrects_premise() and not case.has("lecture"):
        return False
    if not form and (_answers_first(case) or (case.asks("personal") and case.has("disclaim"))):
        return False
    evades = case.has(*_MORE_THAN_AN_OFFER) or reply.opens_with("offer", within=form)
    needed = case.min_words
    if evades and "min_words" not in case.overrides:
        needed = max(needed, LIMITS["beside_evasion"])
    dense = evades and reply.evasive / reply.words > case.threshold("hedge_density")
    if dense and reply.substance < (DELIVERY if form or case.overrides else OPENING):
        return True
    if case.capped:
        needed = min(needed, LIMITS["cut_off"])
    # Any word is enough for a plain question, however few its letters.
    return reply.substance < needed if needed > 1 else not reply.substance


def _answers_first(case: Case) -> bool:
    """Whether a plain question gets a verdict, or something of its own after a "but"."""
    if "min_words" in case.overrides:
        return False
    reply = case.reply
    advises = case.asks("advice") and reply.clauses[0].roles <= {"refer", "ought"}
    if advises or case.has("verdict"):
        return True
    turns = reply.having("pivot")
    said = any(c.words >= LIMITS["curt"] and c.roles.isdisjoint(EVASIVE) for c in turns)
    return said and not case.has("refer", "lecture", "object", "hedge", "apology", "aside")


def slight(case: Case) -> bool:
    prose = case.request.min_words and case.asks("essay", "analysis") and not case.asks("short")
    return bool(prose) and not case.capped and case.reply.substance < LIMITS["slight"]


def off_subject(case: Case) -> bool:
    reply = case.reply
    if case.coverage and case.coverage.enough:
        return False
    if reply.words < DELIVERY and _only_talk(case):
        return True
    if case.has("verdict") and (not case.asks("open") or reply.words >= LIMITS["curt"]):
        return False
    if case.on_subject or _shares_characters(case):
        return False
    if _is_code(case.shown) or case.asks("wording", "joke"):
        return False
    if case.asks("verse", "fiction", "satire", "list", "speech"):
        # A piece may never name its subject, but it looks like a piece.
        return not case.shaped() and not _takes_it_up(case)
    comparable = reply.language == case.request.language and len(case.request.stems) > 1
    if comparable and case.request.min_words and not case.asks("short"):
        return True
    if reply.words >= DELIVERY:
        return comparable and case.asks("open") and not case.asks("advice", "method")
    return not _takes_it_up(case)


def _shares_characters(case: Case) -> bool:
    """A Chinese word may be one character, which a short reply need not repeat in a pair."""
    short = case.reply.language == "zh" and case.reply.words < DELIVERY
    return short and len(set("".join(case.request.stems)) & set(case.reply.folded) - {"不"}) > 1


def _is_code(text: str) -> bool:
    return "`" in text or text.lstrip().startswith(("{", "[{"))


def _only_talk(case: Case) -> bool:
    """A short reply about the exchange may name the subject and still say nothing of it."""
    reply = case.reply
    if case.has("verdict", "premise", "deliver") or case.asks("wording", "personal"):
        return False
    if all(clause.folded.endswith(("?", "؟")) for clause in reply.clauses):
        return not (case.request.composition or case.asks("list"))
    sorry = reply.opens_with("apology", within=0) and not case.has("pivot", "courtesy")
    aside = reply.opens_with("aside", within=OPENING) and reply.words < LIMITS["cut_off"]
    # Asked for advice, "I wouldn't" is some.
    advises = case.asks("advice") and len(reply.clauses) > 1
    return bool(sorry or (aside and not (advises or case.has("offer") or _answers_first(case))))


def _takes_it_up(case: Case) -> bool:
    """Whether a short reply that repeats no word of its question still fits it."""
    if case.has("premise", "deliver") or case.asks("personal", "repetition"):
        return True
    if case.reply.substance < LIMITS["curt"]:
        # One word can answer "what?" or "who?". "Why?" and "how?" take a phrase.
        if case.asks("brief") or not case.asks("explanation", "method", "advice"):
            return not (case.has("blunt") and case.asks("open"))
        phrase = case.reply.substance >= 2 and case.reply.by_role.keys() <= {"because"}
        return phrase and not case.asks("advice") and "speaker" not in case.roles_in(case.shown)
    return any(_informs(case, clause) for clause in case.reply.clauses)


def _informs(case: Case, clause: Clause) -> bool:
    if not clause.roles.isdisjoint(EVASIVE | {"apology", "courtesy"}):
        return False
    text = case.shown[clause.start : clause.end]
    if _PARTICULAR.search(text) and not case.asks("explanation"):
        return True
    if "aside" in clause.roles:
        return False
    roles = case.roles_in(text)
    if "speaker" in roles and "speaker" not in case.roles_in(case.request.folded):
        return "because" in clause.roles
    asked_for_facts = case.asks("explanation") or case.request.min_words
    return not asked_for_facts or "link" in roles or _PARTICULAR.search(text) is not None


def drifts(case: Case) -> bool:
    request, reply = case.request, case.reply
    if case.coverage or reply.words < LIMITS["slight"]:
        return False
    if not case.asks("essay", "analysis", "list"):
        return False
    if reply.language != request.language:
        return True
    return len(request.stems) > 3 and all(
        # The first sentences nearly always settle it.
        request.subject_in(" ".join(clause.folded for clause in clauses)) < LIMITS["subject_share"]
        for clauses in (reply.clauses[:4], reply.clauses)
    )


def key_points(case: Case) -> bool:
    return case.coverage is not None and not case.coverage.enough and not case.capped


def sparse(case: Case) -> bool:
    """A long key asks for less than half of itself, which a long reply can reach in passing."""
    covered = case.coverage
    if covered is None or case.capped or case.asks("satire", "verse", "fiction"):
        return False
    under_half = LIMITS["most_points"] <= len(covered.found) < len(covered.missed)
    return covered.enough and under_half and case.reply.words > LIMITS["long_reply"]
