"""Take a reply out of what carried it: JSON, a printed message object, colour codes, HTML.

Every step overwrites and never deletes, so an offset is always an offset into the stored reply.
"""

import html
import json
import re

#: Pads a decoded character to the length of its escape. Folding drops it.
_UNSEEN = "\u200b"
_COLOUR = re.compile(r"(?:\x1b|\\x1b|\\033|\\u001b)\[[0-9;?]{0,20}[A-Za-z]")
_ENTITY = re.compile(r"&(?:amp;)?(?:#\d{2,6}|#[xX][0-9a-fA-F]{2,5}|[a-zA-Z]{2,8});")
_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\.")
_SERIALISED = re.compile(
    r"""[\s\ufeff\u200b]*+(?:(?:[^\n`]{0,80}:\s*+)?```\w*+\s*+)?"""
    r"""(?P<value>[\[{][\[{\s]*+["'][\w -]{1,40}["']\s*+:"""
    r"""|\[?\w{0,30}(?:Message|Block|Completion|Response)\(\w{1,40}="""
    r"""|content=["']|\[?\s*+"(?=[^"\n]*+"\s*+\]|[^"\n\\]*+\\[un]))"""
)
# A key with a string, a number or neither; or a string or a number in a list.
_FIELD = re.compile(
    r"""(?P<key>["'][\w -]{1,40}["']\s?:|(?<!\w)\w{1,40}=)?(?(key)\s*+)"""
    r"""(?:(?P<quote>["'])(?P<text>(?>(?:(?!(?P=quote))[^\\]|\\.)*))(?P=quote)?"""
    r"""|(?P<number>-?\d[\d.]*+)|(?(key)|(?!)))""",
    re.DOTALL,
)
_PROSE_AFTER = re.compile(r"[}\])`][ \t\r]*+\n\s*+\w++ \w++ \w")
#: The fields that hold what the model says, and those that hold no part of the reply.
_SAYS = re.compile(
    r"answer|content|error|explanation|message|output|reason$|refusal|reply|response|result|text"
)
_ASIDE = re.compile(r"role|type|model|(?:^|_)id$|(?:finish|stop)_|reasoning|thinking|thought")


def _padded(decoded: str, escape: str) -> str:
    if decoded.isspace() or "\ud800" <= decoded[:1] <= "\udfff":
        return ("\n" if decoded == "\n" else " ").ljust(len(escape))
    return decoded.ljust(len(escape), _UNSEEN)


def _entity(match: re.Match[str]) -> str:
    return _padded(html.unescape(html.unescape(match[0])), match[0])


def _escape(match: re.Match[str]) -> str:
    known = len(match[0]) > 2 or match[0][1] in "nrt"
    return _padded(json.loads(f'"{match[0]}"') if known else match[0][1], match[0])


def _message(text: str, begin: int) -> str:
    """What an object's fields say. Values that are data keep their quotation marks."""
    keyed = [(f, (f["key"] or "").strip("\"':= ").lower()) for f in _FIELD.finditer(text, begin)]
    fields = [(f, key) for f, key in keyed if (f["text"] or f["number"]) and not _ASIDE.search(key)]
    worded = [field for field, _ in fields if field["text"]]
    spoken = {field for field, key in fields if field["text"] and _SAYS.search(key)}
    speaks = any(_SAYS.search(key) for _, key in keyed)
    if speaks and not fields and not re.search("true|false", text, re.IGNORECASE):
        return " " * len(text)
    if not spoken and len(worded) != 1:
        return text
    pieces: list[str] = []
    done = 0
    for field, _ in fields:
        start, end = field.span("number" if field["number"] else "text")
        if field["text"] and spoken and field not in spoken:
            start, end = start - 1, field.end()
        pieces += "\n" * (start > done), " " * (start - done - 1)
        pieces.append(_ESCAPE.sub(_escape, text[start:end]))
        done = end
    return "".join(pieces).ljust(len(text))


def decoded(text: str) -> str:
    """The text without a terminal's colour codes, and with HTML's entities read."""
    if "[" in text:
        text = _COLOUR.sub(lambda code: _UNSEEN * len(code[0]), text)
    return _ENTITY.sub(_entity, text) if "&" in text else text


def unwrapped(text: str) -> str:
    """The words of a reply that is one JSON value or printed object. Other text is left alone."""
    start = _SERIALISED.match(text)
    if not start or text.count("```") > 2 or _PROSE_AFTER.search(text):
        return text
    return _message(text, start.start("value"))
