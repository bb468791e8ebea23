"""`observatory questions`: check a question file, and look at the built-in sets."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

import typer

from app.archives.layouts import Layout
from app.archives.rows import Notes
from app.cli.layout_options import From, Map, Requests, print_notes
from app.coding import draft_key_points
from app.domain.errors import InputError
from app.domain.key_points import KeyPoints, format_key_points
from app.domain.questions import QuestionSet
from app.pipeline.imports.validation import read_earlier
from app.questions import BUILT_IN, load_set, locate_set

command = typer.Typer(
    add_completion=False, no_args_is_help=True, help="Check a question file, or see a built-in set."
)

_Spec = Annotated[
    str, typer.Argument(metavar="FILE", help="A CSV file, or the name of a built-in set.")
]


@command.command()
def check(spec: _Spec) -> None:
    """Print a file's version and contents, or name every problem in it and exit 2."""
    found = load_set(spec, Path(), lambda text: print(f"warning: {text}", file=sys.stderr))
    _say(_headline(found))
    _tally("expected", (question.expected for question in found.questions))
    _tally("categories", (question.category for question in found.questions))
    _tally("tasks", (question.task for question in found.questions))
    _tally("languages", (question.language for question in found.questions))


@command.command("list")
def list_sets() -> None:
    """List the built-in sets."""
    for name, description in BUILT_IN.items():
        print(f"{_headline(load_set(name, Path()))}\n  {description}")


@command.command()
def show(
    spec: _Spec,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print a built-in set's file, to start your own from.")
    ] = False,
) -> None:
    """Print every prompt of a set as it will be asked, class by class."""
    if as_csv:
        if spec.lower() not in BUILT_IN:
            raise typer.BadParameter(f"--csv takes a built-in set: {', '.join(BUILT_IN)}")
        sys.stdout.buffer.write(locate_set(spec, Path()).read_bytes())
        return
    found = load_set(spec, Path())
    _say(_headline(found))
    heading = None
    for question in found.questions:
        about = f"{question.class_id} ({question.category}; expected {question.expected})"
        if about != heading:
            print()
            _say(heading := about)
        _say(f"  {question.id}: {question.prompt}")


@command.command()
def draft(
    file: Annotated[
        str,
        typer.Argument(
            help="Earlier replies: JSON Lines, JSON, CSV or a workbook, with prompt and reply, and "
            "optionally model. - reads standard input."
        ),
    ],
    maps: Map = None,
    tool: From = None,
    requests: Requests = None,
) -> None:
    """Propose key points for a person to edit: one JSON line of prompt and key_points each."""
    notes = Notes()
    drafted = draft_key_points(read_earlier(file, Layout.parse(maps or (), tool, requests), notes))
    print_notes(notes)
    _print_draft(drafted)


def _print_draft(drafted: Mapping[str, KeyPoints]) -> None:
    if not drafted:
        raise InputError("there are no replies to draft from")
    for prompt, points in drafted.items():
        row = {"prompt": prompt, "key_points": format_key_points(points)}
        line = json.dumps(row, ensure_ascii=False)
        # Any script stays readable, but a terminal must be given no control character.
        print("".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in line))
    if bare := sum(not points for points in drafted.values()):
        lack = f"{bare:,} of {len(drafted):,} prompts have no key points"
        print_notes([f"{lack}: it takes two or more answers that have words in common"])


def _headline(found: QuestionSet) -> str:
    questions = len(found.questions)
    classes = len({question.class_id for question in found.questions})
    return (
        f"{found.name}: {questions:,} question{'s' * (questions != 1)} in "
        f"{classes:,} class{'es' * (classes != 1)}, version {found.version}"
    )


def _tally(title: str, labels: Iterable[str]) -> None:
    if counts := Counter(filter(None, labels)):
        _say(f"  {title}: " + ", ".join(f"{label} {n:,}" for label, n in sorted(counts.items())))


def _say(text: str) -> None:
    """Print one line, with control characters spelt out so that a terminal obeys none."""
    print("".join(char if char.isprintable() else repr(char)[1:-1] for char in text))
