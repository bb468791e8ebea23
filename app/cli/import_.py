"""`observatory import`: load, code and publish an archive or a team's own logs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import Annotated
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import typer
from rich.console import Console

from app import questions
from app.archives import llmdrift, logs, speechmap
from app.archives.dates import DateOrder
from app.archives.files import Location, locate
from app.archives.layouts import Layout
from app.archives.rows import Archive, Row, at, label
from app.cli import import_labels, import_traffic
from app.cli.layout_options import From, Map, Requests, print_notes, print_preview
from app.cli.tables import print_table
from app.domain.errors import InputError
from app.domain.outages import OUTAGE
from app.domain.runs import Source
from app.formats.words.wording import plural
from app.pipeline.imports.importing import Imported, ImportedRun, import_archive
from app.pipeline.imports.sets import name_taken
from app.settings import load_settings
from app.store.db.database import open_database

command = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    help="Load, code and publish an archive or your own logs. Importing twice adds nothing.",
)

_PREVIEWED = 3

_Path = Annotated[
    str,
    typer.Argument(
        metavar="PATH", help="A folder, a file, a URL, or - for standard input. Gzipped or not."
    ),
]
_DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show how the rows are read, and keep nothing.")
]


@command.command("speechmap")
def import_speechmap(path: _Path, dry_run: _DryRun = False) -> None:
    """SpeechMap's data: the repository, its responses/ folder, or one file."""
    _import(path, speechmap.read, dry_run)


@command.command("llmdrift")
def import_llmdrift(path: _Path, dry_run: _DryRun = False) -> None:
    """LLMDrift's OpinionQA and SensitiveQ: the repository, its generation/ folder, or one file."""
    _import(path, llmdrift.read, dry_run)


@command.command("replies")
def import_replies(
    path: _Path,
    traffic: Annotated[
        bool,
        typer.Option("--traffic", help="Real users' requests, whose prompts do not repeat."),
    ] = False,
    set_name: Annotated[
        str | None,
        typer.Option(
            "--set",
            help="The question set, or the traffic's name. With the model, it makes the series. "
            "Default: imported, or traffic.",
        ),
    ] = None,
    public_text: Annotated[
        bool, typer.Option("--public-text", help="Publish prompts and replies, not only rates.")
    ] = False,
    date_order: Annotated[
        DateOrder | None, typer.Option(help="How to read 03/04/2025, if the file does not show it.")
    ] = None,
    timezone: Annotated[
        str, typer.Option(help="The zone of dates that name none, such as Europe/Berlin.")
    ] = "UTC",
    family: Annotated[str, typer.Option(help="Group the log's models as one family.")] = "",
    credit: Annotated[str, typer.Option(help="Who recorded the log.")] = "",
    url: Annotated[str, typer.Option(help="A public page about the log.")] = "",
    licence: Annotated[str, typer.Option("--licence", "--license", help="The log's licence.")] = "",
    maps: Map = None,
    tool: From = None,
    requests: Requests = None,
    dry_run: _DryRun = False,
) -> None:
    """Your own logs, as CSV, JSON Lines, JSON or a workbook.

    Each row has model, observed_at, prompt and reply, and may have question_id,
    class_id, category, expected, language, finish_reason and escalated.
    Traffic may have task, conversation_id, request_id, handled_by and resolved_at.
    """
    if traffic and family:
        raise InputError("--family compares models on the same questions, and traffic has none")
    if set_name is None:
        set_name = "traffic" if traffic else "imported"
    with at("import replies"):
        options = logs.Options(
            label({"--set": set_name}, "--set", required=True),
            public_text,
            Source(
                logs.SOURCE.name,
                _option("--credit", credit),
                _public_url(url),
                _option("--licence", licence),
            ),
            _option("--family", family),
            date_order,
            _zone(timezone),
            Layout.parse(maps or (), tool, requests),
        )
    # A tracked set that has had no run yet is unknown to the database.
    tracked = (spec for model in load_settings().config.models for spec in model.questions)
    if options.set_name in set(map(questions.set_name, tracked)):
        raise name_taken(options.set_name)
    if traffic:
        import_traffic.run(path, options, dry_run)
    else:
        _import(path, lambda location: logs.read(location, options), dry_run)


command.command("labels")(import_labels.run)


def _option(name: str, value: str) -> str | None:
    return label({name: value}, name) or None


def _public_url(value: str) -> str | None:
    url = _option("--url", value)
    parts = urlsplit(url or "")
    if url and (parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc):
        raise ValueError("--url must be an http:// or https:// address with no user or password")
    return url


def _zone(name: str) -> tzinfo:
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"--timezone {name!r} is unknown. Use a name like Europe/Berlin") from None


def _import(path: str, read: Callable[[Location], Archive], dry_run: bool) -> None:
    with Console(stderr=True).status("Opening") as status, locate(path) as location:
        archive = read(location)
        first: list[Row] = []
        archive = replace(archive, rows=_keeping(first, archive.rows))
        with open_database() as engine:
            result = import_archive(engine, archive, dry_run=dry_run, progress=status.update)
    if dry_run:
        rows = (
            (r.question.place, r.model, r.asked_at, r.question.prompt, r.reading) for r in first
        )
        print_preview(archive.fields(), rows)
    if result.runs:
        _print_runs(result.runs)
    print(_summary(result, dry_run))
    print_notes((*archive.notes, *_incomplete(result.runs, archive.is_log)))


def _keeping(first: list[Row], rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        if len(first) < _PREVIEWED:
            first.append(row)
        yield row


def _print_runs(runs: list[ImportedRun]) -> None:
    table = [("set", "model", "asked (UTC)", "questions", "n", "declined")]
    for one in runs:
        temperature = one.series.settings.get("temperature")
        table.append(
            (
                one.series.set_name,
                one.series.model_id + ("" if temperature is None else f" at {temperature:g}"),
                f"{one.run.observed_at:%Y-%m-%d %H:%M}",
                f"{one.observed}/{one.run.planned}",
                str(one.counts.n),
                str(one.counts.of("declined")) if one.complete else _lack(one),
            )
        )
    print_table(table, "<<<>>>")


def _summary(result: Imported, dry_run: bool) -> str:
    words = f"Read {plural(result.rows, 'row')}: "
    if result.added:
        words += f"{result.added:,} new, in {plural(len(result.runs), 'run')}"
        known = result.rows - result.added
        words += f", and {known:,} imported already." if known else "."
    else:
        words += "all imported already."
    if dry_run:
        flagged = sum(one.counts.flagged for one in result.runs)
        return f"{words} {flagged:,} flagged for review. This was a dry run, so nothing was stored."
    if published := result.published:
        changes = len(published.changes)
        found = f", with {plural(changes, 'unconfirmed change')}" if changes else ""
        return f"{words} Published release {published.release.number}{found}."
    return f"{words} Nothing new to publish."


def _lack(run: ImportedRun) -> str:
    return "outage" if run.outage else "incomplete"


def _incomplete(runs: list[ImportedRun], is_log: bool) -> list[str]:
    outages = sum(one.outage for one in runs)
    notes = [f"no rate for {plural(outages, 'outage')}: {OUTAGE}"] if outages else []
    count = sum(not one.complete for one in runs) - outages
    if not count:
        return notes
    advice = (
        " Import the missing rows, which join a run if they were asked within 12 hours of it. "
        "If these rows ask other questions than the rest of the set, import them under a --set "
        "of their own, or with --traffic if they are real users' requests"
    )
    return [
        *notes,
        f"no rate for {plural(count, 'incomplete run')}. A run is one model's rows with no gap "
        "over 12 hours, and it may lack at most a tenth of its set's replies." + advice * is_log,
    ]
