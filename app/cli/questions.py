"""`observatory questions`: check a question file, and look at the built-in sets."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from app.domain.questions import QuestionSet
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
