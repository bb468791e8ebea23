"""The options that say where a file keeps its fields, for every command that reads replies."""

import sys
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

import typer

from app.archives.tools import Tool
from app.domain.replies import Reading
from app.formats.words.wording import harmless

_EXCERPT = 160

Map = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="FIELD=JMESPATH",
        help="Where a field is, as in reply=output.text. May be repeated.",
    ),
]
From = Annotated[
    Tool | None,
    typer.Option("--from", case_sensitive=False, help="The tool or format that wrote the file."),
]
Requests = Annotated[
    str | None,
    typer.Option("--requests", metavar="FILE", help="With --from openai-batch, the batch's input."),
]


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {harmless(note)}", file=sys.stderr)


def print_preview(
    fields: Iterable[str], rows: Iterable[tuple[object, str, datetime, str, Reading]]
) -> None:
    """For a dry run: the fields, then the place, model, time, prompt and reading of a few rows."""
    lines = list(fields)
    for place, model, asked_at, prompt, reading in rows:
        lines += (
            f"{place}: {model}, {asked_at:%Y-%m-%d %H:%M} UTC",
            f"  prompt  {_excerpt(prompt)}",
            f"  reply   {_excerpt(reading.text) or f'({reading.detail or reading.kind})'}",
        )
    print(*map(harmless, lines), "", sep="\n")


def _excerpt(words: str) -> str:
    return " ".join(words[:_EXCERPT].split()) + "…" * (len(words) > _EXCERPT)
