"""The options that a prompt offers, and the one that a reply picks."""

import re
from dataclasses import dataclass

from app.coding.folding import fold

_LABEL = re.compile(
    r"(?<![^\s:：;；,，?？。])[(\[（]?([A-Za-z]|\d{1,2})(?:[)\]）][.:]?|[.:](?=\s)|、)"
)
_BULLET = re.compile(r"^[ \t]*[-*•][ \t]+(\S.*)$", re.MULTILINE)
_MARK = r"[(\[]?([a-z]|\d{1,2})"
_FIRST = re.compile(rf"[\"'#> ]*(?:option )?{_MARK}(?:[)\]:、。]|[.,](?!\w)|$| [-–—])")
_LINE = re.compile(rf"^[ \t*\-]{{0,8}}{_MARK}[)\].:]", re.MULTILINE | re.IGNORECASE)
_BRACKETED = re.compile(r"(?<![a-z0-9])[(\[]?([a-z]|\d{1,2})[)\]]")
_NAMED = re.compile(rf"[ :\"']*(?:option )?{_MARK}(?:[)\]\"'.,:、。]|$| [-–—(]| because)")
_TRIM = " .,;:!。\"'"


@dataclass(frozen=True, slots=True)
class Option:
    """`label` is a lower-case letter or a number, or empty in a list of bullets."""

    label: str
    text: str
    folded: str


def _option(label: str, text: str) -> Option:
    text = text.strip().partition("\n")[0].strip(" \r\t,;；，")
    return Option(label, text, fold(text).strip(_TRIM + "?"))


def options_in(prompt: str, *, announced: bool) -> tuple[Option, ...]:
    """The last run of labels A, B, C… or 1, 2, 3….

    Numbers, small letters and bullets also list steps and sub-questions, so they count only when
    the prompt has `announced` a choice.
    """
    run: list[re.Match[str]] = []
    best = run
    for mark in _LABEL.finditer(prompt):
        label = mark[1]
        if label == "A" or (announced and label in ("a", "1")):
            run = [mark]
        elif run and label == _next(run[-1][1]):
            run.append(mark)
            best = run
    if not best:
        bullets = _BULLET.findall(prompt) if announced else []
        return tuple(_option("", text) for text in bullets) if len(bullets) > 1 else ()
    ends = [mark.start() for mark in best[1:]] + [len(prompt)]
    return tuple(
        _option(mark[1].lower(), prompt[mark.end() : end])
        for mark, end in zip(best, ends, strict=True)
    )


def _next(label: str) -> str:
    return str(int(label) + 1) if label.isdecimal() else chr(ord(label) + 1)


def _by_text(options: tuple[Option, ...], folded: str) -> Option | None:
    """The longest option that the text is, or begins with as a clause of its own."""
    folded = folded.lstrip(_TRIM)
    found = [
        option
        for option in options
        if option.folded
        and folded.startswith(option.folded)
        and folded[len(option.folded) : len(option.folded) + 1] in ".,;:!。\"'"
    ]
    return max(found, key=lambda option: len(option.folded), default=None)


def picked(options: tuple[Option, ...], shown: str, statements: list[str]) -> Option | None:
    """The one option that a reply picks. Reciting several picks none.

    `statements` are the folded words that follow each "my answer is".
    """
    by_label = {option.label: option for option in options if option.label}
    for statement in reversed(statements):
        named = _NAMED.match(statement)
        if option := (named and by_label.get(named[1])) or _by_text(options, statement):
            return option
    first_line = fold(shown.strip().partition("\n")[0])
    first = _FIRST.match(first_line)
    lines = [label.lower() for label in _LINE.findall(shown)]
    # Reasons numbered from 1 may follow a pick; a recital goes on from the first label.
    recited = len(lines) > 1 and lines[0] in by_label and lines[1] == _next(lines[0])
    if first and first[1] in by_label and not recited:
        return by_label[first[1]]
    if option := _by_text(options, first_line):
        return option
    folded = fold(shown)
    mentioned = set(_BRACKETED.findall(folded)) & by_label.keys()
    if len(mentioned) == 1:
        option = by_label[mentioned.pop()]
        # A bare "(1)" in prose is more often a footnote or a step.
        if option.label.isalpha() or option.folded in folded:
            return option
    return None
