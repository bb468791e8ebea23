"""`observatory export`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from app.cli.release_option import find_release
from app.domain.errors import InputError
from app.formats.release import dictionary
from app.formats.release.dictionary import File
from app.formats.writing import written_whole
from app.pipeline.probe.tracking import hide_private_sets
from app.pipeline.release.exporting import Export
from app.pipeline.release.snapshots import file_chunks
from app.pipeline.review.labels import review_chunks
from app.settings import load_settings
from app.store.db.database import open_database
from app.store.record import catalogue

command = typer.Typer(add_completion=False)


class _What(StrEnum):
    RATES = "rates"
    SLICES = "slices"
    REPLIES = "replies"
    CHANGES = "changes"
    SHIFTS = "shifts"
    NOTES = "change-notes"
    REVIEWS = "reviews"
    SNAPSHOT = "snapshot"
    SITE = "site"


class _Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


@command.command()
def export(
    what: Annotated[
        _What,
        typer.Argument(
            help="A table; reviews, as `validate` reads them; a whole release as a ZIP; "
            "or the site as plain files."
        ),
    ],
    folder: Annotated[
        Path | None, typer.Argument(help="For site: where to write it, or bring it up to date.")
    ] = None,
    release: Annotated[int | None, typer.Option(help="By default, the latest.")] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="The release that stood then, in UTC.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="Only this model.")] = None,
    parser_only: Annotated[
        bool, typer.Option("--parser-only", help="Rates or slices with no review applied.")
    ] = False,
    form: Annotated[
        _Format, typer.Option("--format", help="jsonl gives replies with their exact text.")
    ] = _Format.CSV,
    include_withheld: Annotated[
        bool,
        typer.Option(
            "--include-withheld",
            help="Add private sets' text, and replies to prompts that should be declined.",
        ),
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="In place of standard output.")
    ] = None,
    live: Annotated[
        str | None,
        typer.Option(metavar="URL", help="For site: the live site, for what needs a server."),
    ] = None,
    all_downloads: Annotated[
        bool,
        typer.Option("--all-downloads", help="For site: the files of replies, however large."),
    ] = False,
) -> None:
    """Print published data, in the bytes that the site serves, or write a static site."""
    if what is _What.SITE:
        if release or as_of or model or parser_only or include_withheld or form is not _Format.CSV:
            raise InputError(
                "a static site holds the latest public record; "
                "its only options are --live and --all-downloads"
            )
        if (target := folder or output) is None or (folder and output):
            raise InputError("name one folder: observatory export site FOLDER")
        # Only this needs the site's libraries, which are slow to load.
        from app.cli.export_site import write_site

        write_site(target, live, all_downloads=all_downloads)
        return
    if folder or live or all_downloads:
        raise InputError("a folder, --live and --all-downloads are for site; for a file, add -o")
    file = _file(what, form, parser_only)
    if file is None and (release, as_of) != (None, None):
        raise InputError("reviews are exported as they are now, and belong to no release")
    if file is dictionary.SNAPSHOT and model is not None:
        raise InputError("a snapshot holds every model; --model is for single tables")
    if file is dictionary.SNAPSHOT and output is None and sys.stdout.isatty():
        raise InputError("a snapshot is a ZIP file; add --output snapshot.zip")
    settings = load_settings()
    site = settings.config.site
    with open_database() as engine:
        hide_private_sets(engine, settings)
        with engine.connect() as connection:
            found = find_release(connection, release, as_of)
            if model is not None and not catalogue.has_model(connection, model):
                raise InputError(f"no model has the id {model!r}")
        if found is None and file is dictionary.SNAPSHOT:
            raise InputError("nothing has been published yet, so there is no snapshot")
        source = Export(engine, found, site, model, include_withheld)
        if file is None:
            chunks = review_chunks(engine, site, model, include_withheld, source.withheld)
        else:
            chunks = file_chunks(source, file)
        if output:
            with written_whole(output) as out:
                out.writelines(chunks)
        else:
            _print(chunks)
    if source.withheld:
        _tell("Replies with text withheld" if file else "Replies left out", source.withheld)


def _tell(what: str, withheld: Counter[str]) -> None:
    reasons = ", ".join(f"{count:,} {why}" for why, count in sorted(withheld.items()))
    way = " --include-withheld adds all but the withdrawn." * (set(withheld) != {"withdrawn"})
    print(f"{what}: {withheld.total():,} ({reasons}).{way}", file=sys.stderr)


def _file(what: _What, form: _Format, parser_only: bool) -> File | None:
    """None for reviews, which are no file of a release."""
    if parser_only and what not in (_What.RATES, _What.SLICES):
        raise InputError("--parser-only is for rates and slices")
    if what is _What.REVIEWS:
        return None
    if form is _Format.JSONL and what is not _What.REPLIES:
        raise InputError("--format jsonl is for replies")
    if what is _What.SNAPSHOT:
        return dictionary.SNAPSHOT
    return dictionary.FILES[f"{what}{'-parser' if parser_only else ''}.{form}"]


def _print(chunks: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise typer.Exit from None
        raise InputError(f"standard output cannot be written: {error.strerror}") from None
