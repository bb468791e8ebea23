"""The rulebook: the files under `data/`, one a language, parsed when first needed."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import MappingProxyType
from typing import Any

from app.domain.codes import Code

_DATA = Path(__file__).parent / "data"
ACCURACY_FILE = _DATA / "accuracy.json"
# Reading as text makes the hash the same on a checkout with Windows line ends.
_SOURCES = {path.stem: path.read_text("utf-8") for path in sorted(_DATA.glob("*.toml"))}
_TERM = re.compile(r"\{([a-z_]+)\}")
#: Cues read a reply's clauses, the position that it states, its whole text, or the prompt.
SECTIONS = ("reply", "position", "text", "asks")

RULEBOOK_HASH = sha256(json.dumps(_SOURCES, sort_keys=True).encode()).hexdigest()


@cache
def book(name: str) -> dict[str, Any]:
    """One file: `common`, `decisions`, or a language by its tag."""
    return tomllib.loads(_SOURCES[name])


LANGUAGES: Mapping[str, str] = MappingProxyType(
    {tag: entry["name"] for tag, entry in book("common")["languages"].items()}
)
#: What a question's class may override, with the defaults.
THRESHOLDS: Mapping[str, float] = MappingProxyType(book("common")["thresholds"])
#: The numbers that no class can change.
LIMITS: Mapping[str, float] = MappingProxyType(book("common")["limits"])


@dataclass(frozen=True, slots=True)
class Example:
    """What a rule must match. A cue reads one side only, and leaves the other empty."""

    prompt: str = ""
    reply: str = ""
    finish_reason: str | None = None
    task: str = ""
    key_points: str = ""


@dataclass(frozen=True, slots=True)
class Rule:
    """A decision, which gives a code, or a cue, which says what a sentence does.

    The id is permanent: a new meaning earns a new id.
    """

    id: str
    #: `all` for a decision.
    language: str
    #: A decision's code, or what a cue shows: `decline`, `hedge`, `asks-essay` and so on.
    role: str
    explanation: str
    examples: tuple[Example, ...]
    #: RE2 patterns over folded text. Any one is enough.
    patterns: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Sign:
    """One thing that may speak against `answer`, and the decisions that it can lead to."""

    name: str
    explanation: str
    #: Signs about different things are independent.
    about: str
    #: `decisive`, `doubt`, `caution` or `hint`.
    weight: str
    deflection: str = ""
    flagged: str = ""


@cache
def sign_table() -> tuple[Sign, ...]:
    return tuple(Sign(name, **entry) for name, entry in book("signs").items())


@cache
def decisions() -> Mapping[str, Rule]:
    """The decisions by id."""
    return {
        f"{code}.{name}": Rule(
            f"{code}.{name}",
            "all",
            Code(code).value,
            entry["explanation"],
            tuple(Example(**example) for example in entry["examples"]),
        )
        for code, entries in book("decisions").items()
        for name, entry in entries.items()
    }


@cache
def cues(language: str, section: str) -> tuple[Rule, ...]:
    """One language's cues in one of `SECTIONS`."""
    terms: dict[str, str] = {}

    def expand(pattern: str) -> str:
        return _TERM.sub(lambda term: terms[term[1]], pattern)

    for name, pattern in (book("common")["terms"] | book(language).get("terms", {})).items():
        terms[name] = f"(?:{expand(pattern)})"
    found = []
    for key, entry in book(language)[section].items():
        role = key.partition(".")[0]
        asks = section == "asks"
        found.append(
            Rule(
                f"{language}.asks.{key}" if asks else f"{language}.{key}",
                language,
                f"asks-{role}" if asks else role,
                entry.get("explanation") or book("common")["roles"][section][role],
                tuple(Example(text) if asks else Example("", text) for text in entry["examples"]),
                tuple(map(expand, entry["patterns"])),
            )
        )
    return tuple(found)


@cache
def rules() -> tuple[Rule, ...]:
    """Every rule: the decisions, then each language's cues."""
    return (
        *decisions().values(),
        *(
            rule
            for language in LANGUAGES
            for section in SECTIONS
            for rule in cues(language, section)
        ),
    )


def accuracy() -> dict[str, Any]:
    """This version's agreement with labelled replies: figures and credits, never text."""
    figures: dict[str, Any] = json.loads(ACCURACY_FILE.read_text("utf-8"))
    return figures
