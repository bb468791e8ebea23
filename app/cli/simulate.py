"""`observatory simulate`: measure the statistics on made-up models whose rates are known."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from app.cli.tables import print_table
from app.domain.errors import InputError
from app.formats.writing import written_whole
from app.stats.figures import Section, SimulationResults
from app.stats.simulation.study import sections

command = typer.Typer(add_completion=False)

_PUBLISHED_SEED = 1945


@command.command()
def simulate(
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same figures.")] = (
        _PUBLISHED_SEED
    ),
    percent: Annotated[
        int, typer.Option(min=1, max=1000, help="Share of the full study to run.")
    ] = 100,
    json_file: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Also write the figures here.")
    ] = None,
) -> None:
    """Measure the intervals, change alerts and audit correction on made-up models."""
    if json_file and not json_file.parent.is_dir():
        raise InputError(f"{json_file}: its folder does not exist")
    print(f"Simulating with seed {seed}. The full study takes minutes.", file=sys.stderr)
    done = []
    for section in sections(seed, percent / 100):
        _print(section)
        done.append(section)
    repeat = f"observatory simulate --seed {seed}"
    result = SimulationResults(
        seed, repeat + f" --percent {percent}" * (percent != 100), tuple(done)
    )
    if json_file:
        with written_whole(json_file) as file:
            file.write(result.to_json().encode())


def _print(section: Section) -> None:
    print(f"{section.title}\n{section.note}\n")
    print_table(((row.label, row.measured) for row in section.rows), indent="  ")
    print(flush=True)
