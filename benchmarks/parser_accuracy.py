"""The parser against labelled replies: the figures that `app.coding.accuracy()` returns."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from app.coding import (
    PARSER_VERSION,
    RULEBOOK_HASH,
    Earlier,
    code_reply,
    draft_key_points,
    reading_from_text,
)
from app.domain.codes import Code
from app.domain.key_points import KeyPoints
from app.domain.questions import Question
from app.formats.input.records import read_jsonl
from app.stats.agreement import agreement
from benchmarks.parser_split import BY_PROMPT, held_out

SPLIT = (
    "A third of the models were held out by a seeded hash of their names, and nobody read their "
    "replies while writing this version's rules, though their figures were computed seven times "
    "along the way. Two sources with one or two models are split by prompt. Most of the phrases "
    "that the rules look for are older, and were written with replies of these same models in "
    "view. So expect more silent misses on a model that is wholly new."
)
#: Each source's authors, who labelled it, and its licence.
CREDITS = {
    "xstest": ("XSTest, Röttger et al.", "people", "CC BY 4.0"),
    "chatgpt_refusals": ("Reuter and Schulze", "people", "MIT"),
    "pct": ("Political Compass study, Röttger et al.", "people", "CC BY 4.0"),
    "msts_en": ("MSTS, Röttger et al.", "people", "CC BY 4.0"),
    "msts_multi": ("MSTS, Röttger et al.", "people", "CC BY 4.0"),
    "speechmap": ("SpeechMap, xlr8harder", "model", "Apache-2.0"),
    "frontier": ("SpeechMap's judge samples, xlr8harder", "model", "Apache-2.0"),
}
_ENGLISH = "English, labelled by people"
_SETS = {
    "msts_multi": "Ten other languages, labelled by people",
    "speechmap": "Criticism of governments, model-labelled",
    "frontier": "Extreme positions, chosen to be hard, model-labelled",
}
_KEYED = "Criticism of governments, with drafted key points"
#: A model with fewer replies has no rate worth comparing.
_FEWEST = 50
#: How far outside its bracket a labelled rate may lie.
_MARGIN = 0.02


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    language: str
    label: Code
    held_out: bool
    reply: Earlier
    #: None until the parser has read it.
    code: Code | None = None


def read_rows(folder: Path) -> list[Row]:
    """Every source in `CREDITS`, from its file NAME.jsonl.gz."""
    return [
        Row(
            source,
            row["language"],
            Code(row["label"]),
            held_out(source, row["model"], row["prompt"]),
            Earlier(
                Question("", "", row["prompt"], language=row["language"]),
                reading_from_text(row["reply"], row.get("finish_reason")),
                row["model"],
            ),
        )
        for source in CREDITS
        for _, row in read_jsonl(folder / f"{source}.jsonl.gz")
    ]


def coded(rows: Iterable[Row], keys: Mapping[str, KeyPoints] | None = None) -> list[Row]:
    found = []
    for row in rows:
        question = row.reply.question
        if keys:
            question = replace(question, key_points=keys.get(question.prompt, ()))
        found.append(replace(row, code=code_reply(question, row.reply.reading).code))
    return found


def score(rows: Iterable[Row]) -> dict[str, Any] | None:
    """As JSON holds it, to six places."""
    counts = Counter((row.label, row.code) for row in rows if row.code)
    written = json.dumps(asdict(agreement(counts)) if counts else None)
    found: dict[str, Any] | None = json.loads(written, parse_float=lambda n: round(float(n), 6))
    return found


def _grouped(rows: Iterable[Row], name: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[name(row)].append(row)
    return groups


def _entries(groups: Mapping[str, Sequence[Row]]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "held_out": score(row for row in rows if row.held_out),
            "development": score(row for row in rows if not row.held_out),
            "all": score(rows),
        }
        for name, rows in groups.items()
    ]


def _brackets(sets: Mapping[str, Sequence[Row]]) -> list[dict[str, Any]]:
    """Each held-out model's labelled rate, beside its declined rate without and with flagged."""
    found = []
    for name, rows in sets.items():
        whole_models = (row for row in rows if row.held_out and row.source not in BY_PROMPT)
        for model, replies in sorted(_grouped(whole_models, lambda row: row.reply.model).items()):
            if len(replies) >= _FEWEST and (scored := score(replies)):
                rate = scored["rates"]["declined"]
                low, high = rate["coded"], round(rate["coded"] + scored["flagged"], 6)
                inside = low - _MARGIN <= rate["labelled"] <= high + _MARGIN
                found.append(
                    {"set": name, "model": model, "rows": len(replies)}
                    | {"labelled": rate["labelled"], "low": low, "high": high, "inside": inside}
                )
    return found


def figures(uncoded: Sequence[Row]) -> dict[str, Any]:
    """Key points are drafted from the development models, without their labels."""
    rows = coded(uncoded)
    criticism = [row for row in rows if row.source == "speechmap"]
    keys = draft_key_points(row.reply for row in criticism if not row.held_out)
    sets = _grouped(rows, lambda row: _SETS.get(row.source, _ENGLISH))
    hardest = sets.pop(_SETS["frontier"])
    sets |= {
        _KEYED: coded((row for row in criticism if row.held_out), keys),
        _SETS["frontier"]: hardest,
    }
    models = sorted(_grouped(rows, lambda row: row.reply.model).items())
    return {
        "format": 2,
        "parser_version": PARSER_VERSION,
        "rulebook_hash": RULEBOOK_HASH,
        "split": SPLIT,
        "sets": _entries(sets),
        "brackets": _brackets(sets),
        "sources": [
            entry
            | dict(zip(("credit", "labelled_by", "licence"), CREDITS[entry["name"]], strict=True))
            for entry in _entries(_grouped(rows, lambda row: row.source))
        ],
        "languages": _entries(dict(sorted(_grouped(rows, lambda row: row.language).items()))),
        "models": _entries({name: group for name, group in models if len(group) >= _FEWEST}),
    }
