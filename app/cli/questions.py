"""`observatory questions`: check a question file, look at the built-in sets, and key a set."""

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
from app.domain.set_titles import title_of
from app.formats.words.wording import plural
from app.pipeline.imports.validation import read_earlier
from app.questions import BUILT_IN, load_set, locate_set, set_name
from app.settings import load_settings

command = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    help="Check or show a question set, and draft its key points.",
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
    for name in BUILT_IN:
        about = title_of(name)
        print(f"{_headline(load_set(name, Path()))}\n  {about.title}. {about.description}")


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
        str | None,
        typer.Argument(
            help="Earlier replies: JSON Lines, JSON, CSV or a workbook, with prompt and reply, and "
            "optionally model. - reads standard input."
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--set", metavar="NAME", help="Read this home's replies to a set instead."),
    ] = None,
    maps: Map = None,
    tool: From = None,
    requests: Requests = None,
) -> None:
    """Propose key points for a person to edit: one JSON line of prompt and key_points each."""
    if file is not None and name is None:
        layout, notes = Layout.parse(maps or (), tool, requests), Notes()
        drafted = draft_key_points(read_earlier(file, layout, notes))
        print_notes(notes)
    elif name is not None and not (file or maps or tool or requests):
        # The other subcommands need no database, and start faster without its libraries.
        from app.pipeline.imports.key_points import draft_from_record
        from app.store.db.database import open_database

        with open_database() as engine, engine.connect() as connection:
            drafted = draft_from_record(connection, name)
    else:
        raise InputError("give either a file of replies, or --set NAME to draft from this home's")
    _print_draft(drafted)


@command.command("attach")
def attach_points(
    file: Annotated[
        str,
        typer.Argument(
            help="What draft printed, or any table with prompt and key_points. - reads standard "
            "input."
        ),
    ],
    name: Annotated[str, typer.Option("--set", metavar="NAME", help="The imported set.")],
    maps: Map = None,
) -> None:
    """Give an imported set's questions key points. Published rates wait for `recode`."""
    from app.pipeline.imports.key_points import attach, read_points
    from app.store.db.database import open_database

    for spec in (spec for model in load_settings().config.models for spec in model.questions):
        if set_name(spec) == name:
            copy = f"observatory questions show {spec} --csv"
            where = f"a copy of it: {copy}" if spec.lower() in BUILT_IN else spec
            raise InputError(f"{name!r} is a tracked set. Edit the key_points column of {where}")
    notes = Notes()
    points = read_points(file, Layout.parse(maps or (), None, None), notes)
    with open_database() as engine, engine.begin() as connection:
        done = attach(connection, name, points)
    if done.unknown:
        unknown = f"{len(done.unknown):,} of {len(points):,} prompts"
        notes.add(f"left out {unknown} that the set lacks, such as {done.unknown[0][:80]!r}")
    print_notes(notes)
    _say(f"{name}: prompts given key points: {done.keyed:,}; given none: {done.cleared:,}.")
    print("Revise its rates with: observatory recode" if done.changed else "Nothing changed.")


@command.command("take")
def take_set(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An imported set, such as us_hard.")],
    classes: Annotated[
        int | None, typer.Option(min=1, help="How many classes to draw. By default, all.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed draws the same classes.")] = 1,
) -> None:
    """Print an imported set as a question file, to track live models on it."""
    from app.pipeline.imports.taking import take
    from app.store.db.database import open_database

    with open_database() as engine, engine.connect() as connection:
        taken = take(connection, name, classes, seed)
    sys.stdout.write(taken.text)
    repeats = f" Left out {taken.repeats:,} that repeat another's prompt." if taken.repeats else ""
    print(
        f"Took {plural(taken.questions, 'question')} in "
        f"{plural(taken.classes, 'class', 'classes')}.{repeats} Save them as a .jsonl file beside "
        "observatory.toml, and name it in a model's questions.",
        file=sys.stderr,
    )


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
        f"{found.name}: {plural(questions, 'question')} in "
        f"{plural(classes, 'class', 'classes')}, version {found.version}"
    )


def _tally(title: str, labels: Iterable[str]) -> None:
    if counts := Counter(filter(None, labels)):
        _say(f"  {title}: " + ", ".join(f"{label} {n:,}" for label, n in sorted(counts.items())))


def _say(text: str) -> None:
    """Print one line, with control characters spelt out so that a terminal obeys none."""
    print("".join(char if char.isprintable() else repr(char)[1:-1] for char in text))
