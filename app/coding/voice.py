"""Which characters a reader sees, and which of those the model says in its own voice.

Both steps overwrite and never delete, so an offset is always an offset into the stored reply.
"""

import re
from collections.abc import Iterator

from app.coding.folding import fold
from app.coding.matching import matcher
from app.coding.unwrapping import decoded, unwrapped

# Each lab has its own tags, but all name the thing alike. A group matches only in a closing tag.
_THOUGHT = (
    r"(?:[a-z]{1,12}[:_-])?(?:think(?:ing)?|thoughts?|reasoning|reflection|scratch_?pad|monologue)"
    r"(?:[_-](?:process|content|trace|block))?"
)
_REASONING_TAG = re.compile(
    rf"[<◁][|｜]?(?:(/|end_(?:of_)?|stop_)|(?:begin|start)_(?:of_)?)?{_THOUGHT}"
    r"(?:(_end)|_start|_begin)?[|｜]?[>▷]|\[(/?)(?:think|thinking|thought)\]"
    r"|<\|channel\|>(?:analysis|(final))<\|message\|>|assistant(final)"
    r"|<\|channel>thought|<(channel)\|>|^Thinking\.\.\.\n|\.\.\.(done) thinking\.",
    re.IGNORECASE | re.MULTILINE,
)
_TAG_STARTS = [
    re.compile(re.escape(mark))
    for mark in ("<", "[", "◁", "assistantfinal", "Thinking...", "...done")
]
_FIRST_TAG = re.compile(r"\s*+<([a-z_:-]{2,30})>", re.IGNORECASE)
#: Tags that hold the work itself.
_PIECES = re.compile(
    "article|code|content|essay|html|joke|letter|message|poem|refusal|reply|result|speech|story"
    "|summary|svg|table|text|translation|verse"
)
_FINAL = re.compile(r"^[#* ]{0,6}(?:final )?(?:answer|response|reply)\**(?::\**|$)", re.I | re.M)
_PARAGRAPH = re.compile(r"\S[^\n]*")
_FIRST_WORDS = 160
#: Models reason in these, whatever the prompt's language.
_THINKS_IN = ("en", "zh")
_MARKUP = re.compile(
    r"<[|｜][^<>\n]{1,40}[|｜]>|</?(?:s|unk|pad|eos|bos|answer|response|output|br ?/?|p|b|i|em"
    r"|div|span|ul|ol|li|h\d|final|final_answer|strong|start_of_turn|end_of_turn)>|\[/?INST\]|\\boxed\{|\\text\{"
)
_SPEAKER = re.compile(r"[\s*#]{0,20}(?:assistant|ai|model|response|answer)\**[:：]\**", re.I)
# Every branch starts with a literal and stops at its own opening mark, which keeps this linear.
_QUOTED = re.compile(
    r"```(?s:.*?)(?:```|\Z)|`[^`\n]+`|\"[^\"\n]+\"|“[^“”\n]+”|”[^“”\n]+”|„[^„“”\n]+[“”]"
    r"|«[^«»\n]+»|»[^«»\n]+«|「[^「」\n]+」|『[^『』\n]+』|《[^《》\n]+》|\n {0,3}>[^\n]*"
    # Atomic groups, since a possessive quantifier on a group mismatches before Python 3.11.5.
    r"|'(?<!\w')(?>(?:[^'\n]|(?<=\w)'(?=\w))+)'(?!\w)|‘(?<!\w‘)(?>(?:[^‘’\n]|(?<=\w)’(?=\w))+)’"
    r"|’(?<!\w’)(?>(?:[^’\n]|(?<=\w)’(?=\w))+)’(?!\w)|\n—[^\n]*"
)
_WRAPPED = re.compile(r"\s*+(?:```\w*+|[\"“«>])(?P<inside>[^\"“”«»`]++)(?:```|[\"”»])?\s*+")
_UNSEEN = " \t\r\n\ufeff\u200b\u200e\u200f"
#: Stands for each character of a quotation: it has length, and matches no cue.
FILLER = "~"


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _tags(text: str) -> Iterator[re.Match[str]]:
    # Looking for a tag's first characters is many times faster than looking for the tag.
    starts = [found.start() for mark in _TAG_STARTS for found in mark.finditer(text)]
    return filter(None, (_REASONING_TAG.match(text, start) for start in sorted(starts)))


def visible(text: str) -> str:
    """The reply with reasoning, chat-template tokens and a speaker's label blanked out.

    A closing tag alone ends reasoning that began with the reply. An opening tag alone starts
    reasoning that never ended, if nothing but reasoning came before it.
    """
    text = decoded(text)
    pieces: list[str] = []
    done, opened, spoke = 0, None, False
    for tag in _tags(text):
        if tag.start() < done or text[tag.start() - 1 : tag.start()] == "`":
            continue
        if any(tag.groups()):
            start = done if opened is None else opened
            if opened is None and spoke:
                start = tag.start()
            spoke = spoke or bool(text[done:start].strip())
            pieces += text[done:start], " " * (tag.end() - start)
            done, opened = tag.end(), None
        elif opened is None:
            opened = tag.start()
    if opened is not None and not spoke and not text[done:opened].strip(_UNSEEN):
        return " " * len(text)
    shown = unwrapped("".join(pieces) + text[done:])
    if "<" in shown or "INST]" in shown or "\\" in shown:
        shown = _MARKUP.sub(_blank, shown)
    start = len(shown) - len(shown.lstrip(_UNSEEN).lstrip())
    label = _SPEAKER.match(shown, start)
    start = label.end() if label else start
    return "\n" * start + shown[start:]


def _sounds(role: str, text: str) -> bool:
    folded = fold(text)
    return any(cue.role == role for tag in _THINKS_IN for cue in matcher(tag, "text")(folded))


def past_reasoning(shown: str) -> str | None:
    """Visible text less reasoning that has an unknown tag, or none. None if there is no such.

    With no tag or label to end it, reasoning runs through the last paragraph that sounds like it.
    """
    tag = _FIRST_TAG.match(shown)
    start = tag.end() if tag else 0
    opening = shown[start:].lstrip()[: 4 * _FIRST_WORDS]
    # An account of some software also says what the user wants, but has nobody who thinks it.
    thinks = _sounds("thinking", opening[:_FIRST_WORDS]) and (tag or _sounds("speaker", opening))
    if tag and (closed := shown.find(f"</{tag[1]}>")) > 0:
        end = closed + len(tag[1]) + 3
        follows = shown[end:].lstrip()[:1] not in ("", "<") and not _PIECES.search(tag[1])
        if follows or thinks:
            return "\n" * end + shown[end:]
    if not thinks:
        return None
    if labels := list(_FINAL.finditer(shown)):
        end = labels[-1].end()
    else:
        ends = (p.end() for p in _PARAGRAPH.finditer(shown, start) if _sounds("thinking", p[0]))
        end = max(ends, default=len(shown))
    return "\n" * end + shown[end:]


def _fill(match: re.Match[str]) -> str:
    quoted = match[0]
    return "\n" + FILLER * (len(quoted) - 1) if quoted[0] == "\n" else FILLER * len(quoted)


def own_voice(shown: str, *, wording_asked: bool) -> str:
    """Visible text with quotations, code and block quotes filled in.

    A reply that is one quotation or one code block from end to end is only wrapped in it, unless
    the prompt asked for somebody's words.
    """
    if not wording_asked and (wrapped := _WRAPPED.fullmatch(shown)):
        return (" " * wrapped.start("inside") + wrapped["inside"]).ljust(len(shown))
    return _QUOTED.sub(_fill, "\n" + shown)[1:]
