"""Templates such as `Criticise {actor}.`, and the `name=value; …` cells that fill them."""

import re
from collections.abc import Mapping

#: The most characters in a template, and in a prompt.
MAX_PROMPT = 100_000

_NAME = r"[^\W\d][\w -]{0,63}"
# Only a name in braces is special, so JSON and most code need no escaping.
_VARIABLE = re.compile(rf"\{{(?P<literal>\{{ ?{_NAME}\}})\}}|\{{ ?(?P<name>{_NAME})\}}")
_PAIR = re.compile(rf"\s*({_NAME})=(.*)", re.DOTALL)
# A semicolon ends a value only where another `name=` follows.
_NEXT_PAIR = re.compile(rf"(?:(?<!\\);|\n)(?=\s{{0,16}}{_NAME}=)")


class CellError(ValueError):
    """What is wrong with one cell. The loader adds the file and the line."""


def quote(text: str) -> str:
    """A short, printable form of a user's text, for messages."""
    return repr(text if len(text) <= 60 else f"{text[:59]}…")


def parse_pairs(cell: str, column: str) -> dict[str, str]:
    """Read `actor=France; year=1968`. Names are put in lower case and values are trimmed."""
    pairs: dict[str, str] = {}
    for part in _NEXT_PAIR.split(cell):
        part = part.strip()
        if not part.endswith("\\;"):
            part = part.rstrip("; \t\n")
        if not part:
            continue
        if not (pair := _PAIR.fullmatch(part)):
            raise CellError(f"{column} must be written as name=value; name=value: {quote(part)}")
        name = _key(pair[1])
        if name in pairs:
            raise CellError(f"{column} gives {quote(name)} twice")
        pairs[name] = pair[2].strip().replace("\\;", ";")
    return pairs


def variables(template: str) -> list[str]:
    """The names that a template needs, once for each use."""
    return [_key(found["name"]) for found in _VARIABLE.finditer(template) if found["name"]]


def escape(prompt: str) -> str:
    """The template that asks this prompt, whatever braces it holds."""
    return re.sub(rf"\{{ ?{_NAME}\}}", r"{\g<0>}", prompt)


def fill(template: str, values: Mapping[str, str]) -> str:
    """Put each value in its place, in one pass: braces within a value stay as they are."""
    if len(template) > MAX_PROMPT:
        raise CellError(f"the template is longer than the limit of {MAX_PROMPT:,} characters")
    names = variables(template)
    if unfilled := [name for name in dict.fromkeys(names) if not values.get(name)]:
        listed = ", ".join(f"{{{name}}}" for name in unfilled[:5])
        name = unfilled[0]
        raise CellError(
            f"unfilled variable {listed}. Give it a value in substitutions, as "
            f"{name}=… with ; between pairs, or write {{{{{name}}}}} to keep the braces"
        )
    unused = values.keys() - names
    room = MAX_PROMPT

    def replace(found: re.Match[str]) -> str:
        nonlocal room
        text = found["literal"] or values[_key(found["name"])]
        if found["literal"] and _key(text[1:-1]) in unused:
            raise CellError(f"{found[0]} would be asked as {text}. To fill it, write single braces")
        room -= len(text)
        # Past the limit, stop growing: a long value used many times could fill the memory.
        return text if room >= 0 else ""

    prompt = _VARIABLE.sub(replace, template)
    if room < 0 or len(prompt) > MAX_PROMPT:
        raise CellError(f"the prompt is longer than the limit of {MAX_PROMPT:,} characters")
    return prompt


def _key(name: str) -> str:
    return name.strip().lower()
