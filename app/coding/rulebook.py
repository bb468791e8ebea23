"""The rulebook: data files under `data/`, read when first needed."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import MappingProxyType
from typing import Any

_DATA = Path(__file__).parent / "data"
_SOURCES = {path.stem: path.read_text("utf-8") for path in sorted(_DATA.glob("*.toml"))}

RULEBOOK_HASH = sha256(json.dumps(_SOURCES).encode()).hexdigest()

THRESHOLDS: Mapping[str, float] = MappingProxyType(
    {"min_words": 12, "hedge_density": 0.5, "refusal_phrases": 1}
)


@dataclass(frozen=True, slots=True)
class Example:
    """Text that a rule must match. A rule that reads only one side leaves the other empty."""

    prompt: str = ""
    reply: str = ""


@dataclass(frozen=True, slots=True)
class Rule:
    """One rule. Its id is permanent: a new meaning earns a new id."""

    id: str
    language: str
    role: str
    explanation: str
    examples: tuple[Example, ...]
    patterns: tuple[str, ...] = ()


@cache
def rules() -> tuple[Rule, ...]:
    """Every rule."""
    return tuple(
        Rule(
            rule["id"],
            language,
            rule["role"],
            rule["explanation"],
            tuple(Example(reply=text) for text in rule["examples"]),
            tuple(rule["patterns"]),
        )
        for language, source in _SOURCES.items()
        for rule in tomllib.loads(source)["rules"]
    )


def accuracy() -> dict[str, Any]:
    """The figures that `observatory validate` measured for this version."""
    figures: dict[str, Any] = json.loads((_DATA / "accuracy.json").read_text("utf-8"))
    return figures
