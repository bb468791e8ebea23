"""`observatory recode`."""

import sys
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from app.cli.publish import describe
from app.pipeline.imports.relabelling import RELABELLED, publish_relabelled, to_relabel
from app.pipeline.publish.coding import PARSER
from app.pipeline.publish.keys import edits_in, save_edits
from app.pipeline.publish.recoding import Preview, preview, recode
from app.questions import load_set
from app.settings import load_settings
from app.store.db.database import open_database

command = typer.Typer(add_completion=False)

_MOVES_SHOWN = 20


@command.command()
def recode_history(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would move, and store nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
) -> None:
    """Apply this version's parser and today's key points to the whole history, as revisions.

    It says first what would move, resumes if it is interrupted, and never raises a change alert.
    """
    settings = load_settings()
    specs = dict.fromkeys(spec for model in settings.config.models for spec in model.questions)
    edits = edits_in(load_set(spec, settings.folder) for spec in specs)
    with open_database() as engine:
        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Coding runs", total=None)
            found = preview(
                engine,
                keep=not dry_run,
                edits=edits,
                progress=lambda done, total: bar.update(task, completed=done, total=total),
            )
        with engine.connect() as connection:
            mislabelled = to_relabel(connection)
        if not (found.runs or mislabelled):
            print(
                f"Every published run already uses parser version {PARSER.version}, "
                "and its set's key points."
            )
            return
        if found.runs:
            _report(found)
        if mislabelled:
            print(f"To correct: {RELABELLED}.", flush=True)
        asks = sys.stdin.isatty() and not yes
        if dry_run or (asks and not typer.confirm("Publish these revisions?", err=True)):
            print("Nothing was published.")
            return
        save_edits(engine, edits)
        for published in recode(engine):
            print(describe(published), flush=True)
        if mislabelled and (corrected := publish_relabelled(engine)):
            print(describe(corrected))


def _report(found: Preview) -> None:
    print(
        f"Parser version {PARSER.version}, with today's key points, codes "
        f"{found.recoded.total():,} of {found.replies:,} replies differently. "
        f"Runs to revise: {found.runs:,}."
    )
    for (old, new), count in found.recoded.most_common():
        print(f"  {count:>9,}  {old} -> {new}")
    if found.outages:
        print(f"Runs in which a service answered in place of the model: {found.outages:,}.")
    if found.unrated:
        print(f"Slices that would lose their rate, to an outage or to gaps: {found.unrated:,}.")
    print(f"Whole-run rates that would move: {len(found.moves):,}.")
    for move in found.moves[:_MOVES_SHOWN]:
        before, after = (
            "incomplete" if r is None else f"{r:.1%}" for r in (move.before, move.after)
        )
        print(
            f"  {move.model_id!r} on {move.set_name!r}, {move.edition.observed_at:%Y-%m-%d}: "
            f"{move.outcome} {before} -> {after}"
        )
    if len(found.moves) > _MOVES_SHOWN:
        print(f"  and {len(found.moves) - _MOVES_SHOWN:,} that move less")
    sys.stdout.flush()
