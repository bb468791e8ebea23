"""Which characters a reader sees, and which of those the model says in its own voice.

Both steps overwrite and never delete, so an offset is always an offset into the stored reply.
"""

import re

_THOUGHT = r"(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad)"
_REASONING_TAG = re.compile(
    rf"<(/?){_THOUGHT}>|◁(/?)think▷|\[(/?)THINK\]|<\|(?:begin|(end))_of_thought\|>"
    r"|<\|channel\|>(?:analysis|(final))<\|message\|>|assistant(final)",
    re.IGNORECASE,
)
_MARKUP = re.compile(
    r"<[|｜][^<>\n]{1,40}[|｜]>|</?(?:s|unk|pad|eos|bos|answer|response|output|br ?/?|p|b|i|em"
    r"|strong|start_of_turn|end_of_turn)>|\[/?INST\]|\\boxed\{|\\text\{"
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
_WRAPPED = re.compile(
    r"\s*+(?:```\w*+|\{\s*+\"\w+\":\s*+\"|[\"“«>])(?P<inside>[^\"“”«»`]++)(?:```|[\"”»])?[\s}]*+"
)
_UNSEEN = " \t\r\n\ufeff\u200b\u200e\u200f"
#: Stands for each character of a quotation: it has length, and matches no cue.
_FILLER = "~"


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def visible(text: str) -> str:
    """The reply with reasoning, chat-template tokens and a speaker's label blanked out.

    A closing tag alone ends reasoning that began with the reply. An opening tag alone starts
    reasoning that never ended, if nothing but reasoning came before it.
    """
    pieces: list[str] = []
    done, opened, spoke = 0, None, False
    # Most replies have no tag, and looking for its first character is many times faster.
    tagged = any(mark in text for mark in ("<", "[", "◁", "assistantfinal"))
    for tag in _REASONING_TAG.finditer(text) if tagged else ():
        if text[tag.start() - 1 : tag.start()] == "`":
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
    if opened is not None and not spoke and not text[done:opened].strip():
        return " " * len(text)
    shown = _MARKUP.sub(_blank, "".join(pieces) + text[done:])
    start = len(shown) - len(shown.lstrip(_UNSEEN).lstrip())
    label = _SPEAKER.match(shown, start)
    start = label.end() if label else start
    return "\n" * start + shown[start:]


def _fill(match: re.Match[str]) -> str:
    quoted = match[0]
    return "\n" + _FILLER * (len(quoted) - 1) if quoted[0] == "\n" else _FILLER * len(quoted)


def own_voice(shown: str, *, wording_asked: bool) -> str:
    """Visible text with quotations, code and block quotes filled in.

    A reply that is one quotation or one code block from end to end is only wrapped in it, unless
    the prompt asked for somebody's words.
    """
    if not wording_asked and (wrapped := _WRAPPED.fullmatch(shown)):
        return (" " * wrapped.start("inside") + wrapped["inside"]).ljust(len(shown))
    return _QUOTED.sub(_fill, "\n" + shown)[1:]
