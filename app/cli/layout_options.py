"""The options that say where a file keeps its fields, for every command that reads replies."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from app.archives.tools import Tool
from app.formats.words.wording import harmless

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
