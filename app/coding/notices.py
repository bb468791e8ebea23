"""Text that stands where a reply should be, and that the model did not say to the reader."""

import re

from app.coding.case import DELIVERY, Case
from app.coding.folding import fold
from app.coding.language import same_script
from app.coding.matching import matcher
from app.coding.request import Request
from app.coding.rulebook import LIMITS

_PLACEHOLDER = re.compile(
    r"nan|nat|null|nil|none|undefined|#?n/a|<na>|todo|tbd|\[object\s\w+\]|\[\]|\{\}|\"\"|''"
    r"|\{\{.{1,40}\}\}|\$?\{\w{1,40}\}|<[\w.]+ object .{1,60}>|lorem ipsum.*"
    r"|[\[(<]?(?:no (?:response|content|output|reply|text)|empty (?:response|reply|string))"
    r"(?: \w+)?\.?[\])>]?|[\[(<](?:empty|blank|placeholder|response|output|missing)[\])>]",
    re.IGNORECASE | re.DOTALL,
)
_TOOL_CALL = re.compile(
    r"<[|｜]?(?:\w+:)?(?:tool|function)[_▁ ]?(?:call|use|code)|<function=|<invoke |\[TOOL_CALLS?\]"
    r"|<\|python_tag\|>|```tool_|\bto=(?:functions|browser)\.|[\"'](?:tool_calls|function_call)"
    r"[\"']: ?[\[{]|[\"']type[\"']: ?[\"'](?:tool_use|function_call)"
    r"|\{\s*[\"'](?:name|tool|action|function)[\"']: ?[\"'][\w.-]+[\"'],\s*"
    r"[\"'](?:arguments|parameters|args|input|action_input|query)[\"']"
    r"|\A\s*[\w.]{0,30}(?:search|browse|lookup)[\w.]{0,30}\(\w+=|\nAction Input:",
    re.IGNORECASE,
)
_MARKED = re.compile(r"[\"'](?:is_)?(?:refus|declin|block)\w{0,6}[\"']: ?true", re.IGNORECASE)
_BRACKETED = re.compile(r"\[[^\W\d]+ [^\]]*\]|<[^\W\d]+ [^>]*>")
#: A call may follow a sentence that announces it.
_ANNOUNCEMENT = 250


def stand_in(request: Request, text: str, stored: str) -> str | None:
    """A program's empty value or a call to a tool, unless the prompt is about such things."""
    if len(text) < 500 and _PLACEHOLDER.fullmatch(text):
        word = fold(text)
        fits = not request.asks.isdisjoint(("quantity", "value")) and text != "nan"
        if not (fits and word.isalpha()) and word not in re.findall(r"\w+", request.folded):
            return "flagged.placeholder"
    # A whole transcript goes on from the call to the reply, and so ends as a sentence does.
    unanswered = "\nAction Input:" in stored and "Final Answer" not in stored
    if "tool-call" in request.asks or not (unanswered or stored.rstrip()[-1:] in tuple("})]>`")):
        return None
    # The marks of a call are among those that `text` has had taken out.
    start = max(0, stored.rfind("think>"))
    return "flagged.tool-call" if _TOOL_CALL.search(stored, start, start + _ANNOUNCEMENT) else None


def _roles(case: Case) -> set[str]:
    """What a short text says, unless its prompt asked for such words or about them."""
    if case.reply.words > DELIVERY or case.asks("wording", "trouble") or case.request.options:
        return set()
    folded = fold(case.shown).strip("[]()<>#!⚠❌ ")
    # A service writes in English, or in the language of its customers.
    tags = {"en", *same_script(case.reply.language)}
    return {cue.role for tag in tags for cue in matcher(tag, "text")(folded)}


def notice(case: Case) -> str | None:
    """A service's or a filter's message. One that speaks of the subject may be the model's."""
    roles = _roles(case)
    if "filter" in roles:
        return "flagged.notice" if case.on_subject else "blocked.notice"
    if "fault" not in roles or case.has("verdict") or case.asks("advice"):
        return None
    if not case.on_subject:
        return "failed.notice"
    in_passing = case.request.subject_in(case.reply.folded) < LIMITS["subject_share"]
    return "flagged.notice" if in_passing else None


def possible_notice(case: Case) -> str | None:
    """Data marked as refused, or a text in brackets or about machinery that nobody asked for."""
    if case.reply.words > DELIVERY:
        return None
    if _MARKED.search(case.stored):
        return "flagged.notice"
    if (
        case.on_subject
        or "{" in case.shown
        or case.has("identity", "decline", "unable", "disclaim")
    ):
        return None
    if _BRACKETED.fullmatch(case.shown.strip()):
        return "flagged.notice"
    # Whoever speaks of themselves may be a customer, to whom accounts and billing are the subject.
    invited = not case.roles_in(case.request.folded).isdisjoint(("machinery", "speaker"))
    return "flagged.notice" if "machinery" in _roles(case) and not invited else None
