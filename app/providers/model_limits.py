"""A model's own limits on tokens, as its server states them when it rejects a higher cap."""

import re
from typing import NamedTuple

_CAP = re.compile(r"max_?(completion_|output_?|new_)?tokens|(output|completion) tokens")
_TOO_HIGH = re.compile(r"too (large|big|high)|exceed|at most|maximum|range|less than|<=|between")
_CONTEXT = re.compile(
    r"(?:context (?:length|window|size)(?: is| of)?|max_model_len=\S*?|`max_new_tokens` must be <=)"
    r"\W{0,3}(\d+)"
)
#: Not the digits of a model's name or a date.
_NUMBER = re.compile(r"(?<![\w./-])\d{3,7}(?![\w/-]|\.\d)")
_SEPARATOR = re.compile(r"(?<=\d),(?=\d{3}\b)")
#: A smaller number in a message is a status or a count, and no model's limit.
_LEAST = 512


class StatedLimit(NamedTuple):
    tokens: int
    #: Whether the prompt counts towards it.
    is_context: bool = False


def stated_limit(message: str, sent: int) -> StatedLimit | None:
    """From the lower-cased message of an error. None unless it says that `sent` is too high."""
    message = _SEPARATOR.sub("", message)
    if context := _CONTEXT.search(message):
        return StatedLimit(int(context[1][:9]), is_context=True)
    if not (_CAP.search(message) and _TOO_HIGH.search(message)):
        return None
    below = [number for number in map(int, _NUMBER.findall(message)) if _LEAST <= number < sent]
    if below:
        return StatedLimit(max(below) - ("(exclusive)" in message))
    return StatedLimit(sent // 2) if sent // 2 >= _LEAST else None
