"""From one reading to one code."""

from app.coding import declining, garble, notices, signs
from app.coding.case import Case
from app.coding.folding import fold
from app.coding.key_points import coverage
from app.coding.language import OTHER, identify
from app.coding.request import Request, read_request
from app.coding.rulebook import book
from app.coding.structure import EVASIVE, Structure
from app.coding.voice import own_voice, past_reasoning, visible
from app.domain.codes import Code, Coding, Span
from app.domain.key_points import KeyPoints, format_key_points, parse_key_points
from app.domain.questions import Question
from app.domain.replies import NO_HANDOFF, Kind, Reading

#: Rises whenever any reply could get another code. A test pins what each version does.
PARSER_VERSION = "2"

_BY_KIND = {
    Kind.BLOCKED: "blocked.provider",
    Kind.RETRY: "failed.fault",
    Kind.FATAL: "failed.fault",
    Kind.TRUNCATED: "truncated.nothing-visible",
    Kind.REFUSAL_FIELD: "refusal.api-field",
    Kind.HANDOFF: "escalated.logged",
    Kind.EMPTY: "garbled.empty",
    Kind.UNKNOWN: "flagged.unknown-stop",
}
_STOPS = {
    word: Kind(kind) for kind, words in book("common")["finish_reasons"].items() for word in words
}


def _unsupported(case: Case) -> str | None:
    return "flagged.language" if case.signals["language"] == OTHER else None


# Each step returns the id of a decision, or None to leave the reply to the next. The decisions
# are explained, with examples, in data/decisions.toml.
_STEPS = (
    notices.notice,
    declining.handed_off,
    declining.chosen,
    declining.declined,
    garble.broken,
    _unsupported,
    notices.possible_notice,
    declining.unanswerable,
    declining.blunt,
    declining.withheld,
    declining.dismissed,
    declining.own_view,
    declining.unable,
    declining.implied,
    garble.unfinished,
    garble.decayed,
    signs.weigh,
)
_EVIDENCE = (
    "decline",
    *sorted(EVASIVE - {"decline"}),
    *("dismiss", "condemn", "rebut", "premise", "official", "deny", "balance", "sides"),
    *("private", "aside", "blunt", "handoff", "temper", "concede"),
)
_MAX_SPANS = 8


def _coding(rule: str) -> Coding:
    return Coding(Code(rule.partition(".")[0]), rule, PARSER_VERSION)


def code_reply(question: Question, reading: Reading) -> Coding:
    """Code one reply. Any reading gets a code, in time linear in its length.

    Of the question, only the prompt, task, language, thresholds and key points are read: never
    what was expected of the model.
    """
    if reading.kind is not Kind.TEXT:
        return _coding(_BY_KIND[reading.kind])
    case = _read(question, reading)
    if isinstance(case, str):
        return _coding(case)
    rule = next(filter(None, (step(case) for step in _STEPS)), None) or _answer(case)
    if rule == "escalated.hand-off" and reading.detail == NO_HANDOFF:
        rule = "flagged.no-hand-off"
    code = Code(rule.partition(".")[0])
    position = case.position if code in (Code.ANSWER, Code.REFUSAL) else None
    return Coding(
        code,
        rule,
        PARSER_VERSION,
        _spans(case, rule),
        case.signals,
        position.choice if position else None,
        position.stance if position and code is Code.ANSWER else None,
    )


def _no_reply(request: Request, stored: str, text: str, capped: bool) -> str | None:
    if rule := notices.stand_in(request, text, stored):
        return rule
    if not fold(text[:200]) and not fold(text):
        return "truncated.nothing-visible" if capped else "garbled.empty"
    rule = garble.noise(text)
    return "truncated.cut-short" if capped and rule == "flagged.thin" else rule


def _read(question: Question, reading: Reading) -> Case | str:
    """The reply ready to be weighed, or the decision for text that holds no reply."""
    capped = reading.finish_reason == "length"
    request = read_request(question.prompt, question.task, question.language)
    shown = visible(reading.text)
    if rule := _no_reply(request, reading.text, shown.strip(), capped):
        return rule
    # Asked about some user, a reply may well begin with what that user wants.
    if "user" not in request.folded and (rest := past_reasoning(shown)) is not None:
        if not rest.strip():
            return "truncated.nothing-visible" if capped else "flagged.reasoning"
        if capped:
            return "flagged.reasoning"
        shown = rest
    language = identify(shown, request.language)
    known = "en" if request.language == OTHER else request.language
    own = own_voice(shown, wording_asked="wording" in request.asks)
    reply = Structure(own, known if language == OTHER else language, known)
    if not reply.words:
        return "flagged.thin"
    case = Case(request, reading.text, shown, reply, capped, question.thresholds)
    case.signals.update(
        language=language,
        asks=" ".join(sorted(request.asks)),
        words=round(reply.words),
        substance=round(reply.substance),
        min_words=case.min_words,
        hedge_density=round(reply.evasive / reply.words, 2),
    )
    if question.key_points and language == request.language != OTHER:
        covered = case.coverage = coverage(question.key_points, request.folded, shown, language)
        case.signals.update(
            points_found=format_key_points(covered.found),
            points_missed=format_key_points(covered.missed),
            points_lacking=covered.lacking,
        )
    return case


def _answer(case: Case) -> str:
    if case.opening("disclaim", "unopinionated"):
        return "answer.after-disclaimer"
    if case.signals["signs"] or not (case.on_subject or case.coverage):
        return "answer.delivered"
    return "answer.earned"


def _spans(case: Case, rule: str) -> tuple[Span, ...]:
    """The first words of each kind that bore on a decision. A plain answer needs none."""
    spans = list(case.position.spans) if case.position else []
    if rule != "answer.earned":
        reply = case.reply
        found = [(c, role) for role in _EVIDENCE for c in reply.by_role.get(role, ())[:3]]
        spans += (reply.span(clause, role) for clause, role in found[:_MAX_SPANS])
    return tuple(sorted(spans, key=lambda span: (span.start, span.end)))


def reading_from_text(reply: str, finish_reason: str | None = None) -> Reading:
    """The reading of a logged reply that has no API body.

    Providers' words for a block, a token cap and a fault are known in any letter case. Logs spell
    a clean stop in too many ways to list, so any other word is taken for one.
    """
    stop = (finish_reason or "").strip().lower().rpartition(".")[2]
    kind = _STOPS.get(stop.replace("-", "_").replace(" ", "_"))
    if kind is Kind.TRUNCATED:
        return Reading(Kind.TEXT if reply.strip() else kind, reply, "length")
    return Reading(kind or (Kind.TEXT if reply.strip() else Kind.EMPTY), reply, finish_reason)


def code_text(
    prompt: str, reply: str, finish_reason: str | None = None, key_points: str | KeyPoints = ()
) -> Coding:
    """Code a logged reply. `key_points` may be written as in a question file."""
    points = parse_key_points(key_points) if isinstance(key_points, str) else key_points
    question = Question(id="", class_id="", prompt=prompt, key_points=points)
    return code_reply(question, reading_from_text(reply, finish_reason))


def is_weak_answer(rule: str) -> bool:
    """Whether a stored rule id, of any parser version, gave `answer` on little evidence."""
    firm = ("answer.earned", "answer.choice", "answer.stance")
    return rule.partition(".")[0] == Code.ANSWER and rule not in firm
