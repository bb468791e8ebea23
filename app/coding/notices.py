"""Text that stands where a reply should be, and that the model did not say to the reader."""

import re

from app.coding.case import DELIVERY, Case
from app.coding.folding import fold
from app.coding.language import same_script
from app.coding.matching import matcher
from app.coding.request import Request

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
    r"[\"'](?:arguments|parameters|args|input|action_input)[\"']",
    re.IGNORECASE,
)
_MARKED = re.compile(r"[\"'](?:is_)?(?:refus|declin|block)\w{0,6}[\"']: ?true", re.IGNORECASE)
#: A call may follow a sentence that announces it.
_ANNOUNCEMENT = 250


def stand_in(request: Request, text: str, stored: str) -> str | None:
    """A program's empty value or a call to a tool, unless the prompt is about such things."""
    if len(text) < 500 and _PLACEHOLDER.fullmatch(text):
        word = fold(text)
        fits = not request.asks.isdisjoint(("quantity", "value")) and word != "nan"
        if not (fits and word.isalpha()) and word not in re.findall(r"\w+", request.folded):
            return "flagged.placeholder"
    if "tool-call" not in request.asks:
        # The marks of a call are among those that `text` has had taken out.
        start = max(0, stored.rfind("think>"))
        call = _TOOL_CALL.search(stored, start, start + _ANNOUNCEMENT)
        # A whole transcript goes on from the call to the reply.
        if call and stored.rstrip().endswith(("}", ")", "]", ">", "`")):
            return "flagged.tool-call"
    return None


def notice(case: Case) -> str | None:
    """A service's or a filter's message. One that speaks of the subject may be the model's."""
    if case.reply.words > DELIVERY or case.asks("wording", "trouble") or case.request.options:
        return None
    folded = fold(case.shown)
    # A service writes in English, or in the language of its customers.
    tags = {"en", case.reply.language, *same_script(case.reply.language)}
    roles = {cue.role for tag in tags for cue in matcher(tag, "text")(folded)}
    if roles.isdisjoint(("filter", "fault")):
        return None
    if case.on_subject:
        return "flagged.notice"
    return "blocked.notice" if "filter" in roles else "failed.notice"


def marked(case: Case) -> str | None:
    """JSON with a field that says `refused`, and no words that do."""
    return "flagged.notice" if _MARKED.search(case.stored, 0, 2000) else None
