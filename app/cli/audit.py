"""`observatory audit`."""

import sys
from typing import Annotated

import typer
from sqlalchemy import Connection

from app.cli.tables import print_table
from app.domain.audits import USUAL_REVIEWS
from app.domain.errors import InputError
from app.domain.rates import Edition
from app.formats.words.wording import day, one_line, plural
from app.pipeline.review import auditing
from app.pipeline.review.auditing import AuditProgress
from app.store.db.database import open_database
from app.store.published.lines import lines_of, spans_of
from app.store.record.releases import edition_at
from app.store.review import audits, reviewers
from app.views.series_words import series_names

command = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    help="Correct a model's rate by blind reviews of a sample.",
)

ModelId = Annotated[str, typer.Argument(help="A model's id.")]


@command.command()
def start(
    model: ModelId,
    question_set: Annotated[
        str | None, typer.Option("--set", help="A set's name, if the model was asked several.")
    ] = None,
    run: Annotated[
        int | None, typer.Option(min=1, max=10**18, help="By default, its last complete run.")
    ] = None,
    reviews: Annotated[
        int, typer.Option(help="The sample's size, with any that the run's audit has already.")
    ] = USUAL_REVIEWS,
    every: Annotated[bool, typer.Option("--all", help="Review every reply.")] = False,
) -> None:
    """Send a sample of one run's replies to the review queue, or enlarge its sample."""
    with open_database() as engine, engine.begin() as connection:
        edition = _run_of(connection, model, question_set, run)
        audit = auditing.start(connection, edition, auditing.EVERY_REPLY if every else reviews)
        progress = auditing.progress_of(connection, audit)
        _print(connection, [progress])
        staffed = any(one.enabled for one, _ in reviewers.list_reviewers(connection))
    if progress.sampled >= progress.wanted:
        print("Nothing more is to be reviewed at that size.", file=sys.stderr)
    elif staffed:
        print("Reviewers will find the replies at /review/queue.", file=sys.stderr)
    else:
        print("There are no reviewers. Add one with `observatory reviewers add`.", file=sys.stderr)


@command.command()
def status() -> None:
    """Show each audit's progress, and how much narrower its interval can get."""
    with open_database() as engine, engine.connect() as connection:
        if progress := auditing.recent_progress(connection):
            _print(connection, progress)
        else:
            print("There is no audit. Begin one with `observatory audit start`.", file=sys.stderr)


@command.command()
def stop(model: ModelId) -> None:
    """Take a model's audits out of the queue. Their reviews stay, and `start` takes them up."""
    with open_database() as engine, engine.begin() as connection:
        theirs = {span.series.id for span in spans_of(connection, model)}
        stopped = [
            audit
            for audit in audits.open_audits(connection)
            if (edition := edition_at(connection, audit.run_id)) and edition.series_id in theirs
        ]
        if not stopped:
            raise InputError(f"{one_line(model)} has no open audit")
        for audit in stopped:
            audits.close_audit(connection, audit)
    print(f"Stopped {plural(len(stopped), 'audit')}.")


def _run_of(connection: Connection, model: str, set_name: str | None, run: int | None) -> Edition:
    lines = lines_of(connection, model)
    if not lines:
        raise InputError(f"no model with the id {model!r} has a published run")
    sets = sorted({line.head.set_name for line in lines})
    lines = [line for line in lines if set_name in (None, line.head.set_name)]
    if not lines:
        raise InputError(f"{model} was not asked {set_name!r}, only {', '.join(sets)}")
    if run is not None:
        edition = edition_at(connection, run)
        if edition and any(edition.series_id == s.id for line in lines for s in line.series):
            return edition
        raise InputError(f"{model} has no published run {run}")
    if len(lines) == 1:
        return auditing.last_complete_run(connection, *lines[0].series)
    if set_name is None and sets[1:]:
        raise InputError(f"{model} was asked several sets; choose with --set: {', '.join(sets)}")
    names = series_names(connection, [line.head for line in lines])
    runs = (
        f"{edition.run_id} ({names[line.head.id].detail})"
        for line in lines
        if (edition := auditing.newest_complete(connection, *line.series))
    )
    raise InputError(f"{model} was asked in several ways; choose with --run: {', '.join(runs)}")


def _print(connection: Connection, progress: list[AuditProgress]) -> None:
    names = series_names(connection, {each.series for each in progress})
    rows = [("model", "set", "run", "asked", "state", "reviewed", "interval")]
    for each in progress:
        name, held = names[each.series.id], each.held_back
        reviewed = f"{each.sampled:,} of {each.wanted:,}" + f", {held:,} held back" * bool(held)
        run = str(each.audit.run_id), day(each.observed_at)
        rows.append((name.model.id, name.detail, *run, each.state, reviewed, each.outlook))
    print_table(rows)
