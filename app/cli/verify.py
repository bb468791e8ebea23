"""`observatory verify`."""

import re
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress as Bar

from app.cli.release_option import find_release
from app.domain.errors import InputError
from app.formats.words.wording import harmless, plural
from app.pipeline.release.verifying import RunProgress, VerifyReport
from app.pipeline.release.verifying_record import verify_record
from app.pipeline.release.verifying_snapshot import verify_snapshot
from app.store.db.database import open_database

command = typer.Typer(add_completion=False)

_UNHASHED = (
    "what no release hash covers: descriptions, withdrawal notices, annotations and display labels"
)


@command.command()
def verify(
    snapshot: Annotated[
        Path | None,
        typer.Argument(help="A snapshot's ZIP or folder. Without one, this home's database."),
    ] = None,
    release: Annotated[int | None, typer.Option(help="By default, the latest.")] = None,
    cited: Annotated[
        str | None,
        typer.Option("--hash", help="A release hash from a citation, which must be in the chain."),
    ] = None,
) -> None:
    """Recompute a release and all before it from their evidence. Exit 1 on any difference."""
    cited = None if cited is None else cited.strip().lower().removeprefix("sha256:")
    if cited is not None and not re.fullmatch("[0-9a-f]{64}", cited):
        raise InputError("--hash takes a release's whole SHA-256: 64 hexadecimal digits")
    console = Console(stderr=True)
    with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Verifying runs", total=None)
        report = _verify(snapshot, release, lambda n, of: bar.update(task, completed=n, total=of))
    if report is None:
        if cited:
            raise InputError("nothing has been published yet, so no release has that hash")
        print("Nothing has been published yet, so there is nothing to verify.")
        return
    last = len(report.hashes)
    if release is not None and not report.count and not 0 < release <= last:
        raise InputError(f"{snapshot}: holds releases 1 to {last}, and not {release}")
    if cited and cited not in report.hashes:
        report.differ("--hash", "no release in the chain has it")
    elif cited and release is not None:
        report.compare("--hash", "its release", report.hashes.index(cited) + 1, release)
    _show(report)
    if report.count:
        print(f"Verification failed: {plural(report.count, 'difference')}.")
        raise typer.Exit(1)
    shown = {last, release or last, report.hashes.index(cited) + 1 if cited else last}
    for number in sorted(shown):
        print(f"Release {number} is verified. Its hash is {report.hashes[number - 1]}.")
    if snapshot and not cited:
        print("To rule out a forged whole, compare that hash with the publisher's, or use --hash.")


def _verify(
    snapshot: Path | None, number: int | None, progress: RunProgress
) -> VerifyReport | None:
    if snapshot:
        return verify_snapshot(snapshot, progress=progress)
    with open_database() as engine:
        with engine.connect() as connection:
            release = find_release(connection, number)
        return verify_record(engine, release, progress=progress) if release else None


def _show(report: VerifyReport) -> None:
    hidden = report.count - len(report.differences)
    sections = {
        "Checked": [f"{what}: {count:,}" for what, count in report.checked.items()],
        "Not checked": [
            *(f"{what}: {n:,}" for what, n in report.unchecked.items() if n),
            _UNHASHED,
        ],
        "Differences": report.differences + [f"and {hidden:,} more"] * bool(hidden),
    }
    for heading, lines in sections.items():
        if lines:
            print(f"{heading}:")
        for line in lines:
            print(" ", *harmless(line).split())
