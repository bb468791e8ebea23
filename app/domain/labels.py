"""What people call a model, who made it, and when it came out."""

import re
from datetime import date
from typing import TypedDict

#: For labs that arrive as an identifier, and that capital letters alone would misspell.
_SPELLINGS = {
    re.sub(r"\W", "", name.casefold()): name
    for name in (
        *("AI21", "AllenAI", "ByteDance", "DeepSeek", "IBM", "MiniMax", "MistralAI"),
        *("MoonshotAI", "NousResearch", "NVIDIA", "OpenAI", "xAI", "Z.ai"),
    )
}


class Labels(TypedDict, total=False):
    """A key that is absent is left as it was. None says that it is not known."""

    name: str | None
    lab: str | None
    family: str | None
    released: date | None


def lab_key(lab: str) -> str:
    """Alike for all spellings of one lab, such as `x-ai` and `xAI`."""
    return re.sub(r"[\W_]", "", lab.casefold()) or lab


def lab_name(lab: str) -> str:
    """As it was written, unless that is all in lower case."""
    if not lab.islower():
        return lab
    return _SPELLINGS.get(lab_key(lab)) or " ".join(map(str.capitalize, re.split("[-_ ]", lab)))
