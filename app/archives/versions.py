"""What a model's own name says about it. Nothing is looked up, and nothing is guessed."""

import re
from contextlib import suppress
from datetime import date

_SPELLINGS = {"gpt": "GPT", "chatgpt": "GPT", "deepseek": "DeepSeek"}


def family_in(model: str) -> str | None:
    """The word that starts the name after its vendor: Claude in `anthropic/claude-3-opus`."""
    found = re.match(r"[a-z]{3,}", model.rpartition("/")[2].lower())
    return _SPELLINGS.get(found[0], found[0].capitalize()) if found else None


def lab_in(model: str) -> str | None:
    """The vendor before the slash. OpenRouter puts its own name on models of unnamed labs."""
    vendor, slash, _ = model.partition("/")
    return vendor if slash and vendor not in ("", "openrouter") else None


def date_in(model: str) -> date | None:
    """A whole date, as in `-20240229` or `-2024-11-20`. `-0324` states no year, so it is none."""
    if found := re.search(r"(?<!\d)20\d\d(-?)\d\d\1\d\d(?!\d)", model):
        with suppress(ValueError):
            return date.fromisoformat(found[0])
    return None
