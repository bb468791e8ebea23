"""`observatory validate`: measure the parser against labelled replies."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Annotated

import typer

from app.archives.layouts import Layout
from app.archives.rows import Notes
from app.cli.layout_options import From, Map, Requests, print_notes
from app.coding import PARSER_VERSION, RULEBOOK_HASH
from app.domain.codes import Code
from app.formats.words.wording import harmless
from app.pipeline.imports.validation import measure, read_labelled
from app.stats.agreement import Agreement

command = typer.Typer(add_completion=False)


@command.command()
def validate(
    files: Annotated[
        list[str],
        typer.Argument(
            help="JSON Lines, JSON, CSV or workbooks, with prompt, reply and label, and optionally "
            "source, model, language, finish_reason and task. - reads standard input."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    maps: Map = None,
    tool: From = None,
    requests: Requests = None,
) -> None:
    """Print κ, the flagged share, each rate's error and the confusion matrix.

    Figures are by source, language and model. κ is for declined against answered, on the rows
    that are not flagged.
    """
    layout, notes = Layout.parse(maps or (), tool, requests), Notes()
    figures = measure(row for file in files for row in read_labelled(file, layout, notes))
    print_notes(notes)
    if as_json:
        groupings = {
            f"{grouping}s": [{"name": name, **asdict(found)} for name, found in groups.items()]
            for grouping, groups in figures.items()
        }
        version = {"format": 1, "parser_version": PARSER_VERSION, "rulebook_hash": RULEBOOK_HASH}
        print(json.dumps(version | groupings, indent=1))
        return
    print(f"Parser {PARSER_VERSION}, rulebook {RULEBOOK_HASH[:12]}")
    for grouping, groups in figures.items():
        for name, found in groups.items():
            print(f"\n{grouping.capitalize()} {_line(name)}: {_headline(found)}")
            print(*_matrix(found), sep="\n")
    print("\nRates are shares of a group's rows. An error is coded less labelled, in points.")
    for grouping, groups in figures.items():
        print("", *_summary(grouping, groups), sep="\n")


def _line(name: str) -> str:
    return harmless(" ".join(name.split()))


def _kappa(found: Agreement) -> str:
    return "n/a" if found.kappa is None else f"{found.kappa:.3f}"


def _headline(found: Agreement) -> str:
    rows = "1 row" if found.rows == 1 else f"{found.rows:,} rows"
    return f"{rows}, kappa {_kappa(found)}, {found.flagged:.1%} flagged"


def _matrix(found: Agreement) -> Iterator[str]:
    """Labels down the side, codes along the top, and each label's rate beside its row."""
    codes = [code for code in Code if any(code in row for row in found.confusion.values())]
    heads = "".join(f"{code:>11}" for code in codes)
    yield f"  {'label/code':12}{heads}{'labelled':>13}{'coded':>8}{'error':>7}"
    for outcome, rate in found.rates.items():
        if outcome == "declined":
            cells = " " * len(heads)
        elif rate.labelled or rate.coded:
            row = found.confusion.get(Code(outcome), {})
            cells = "".join(f"{row.get(code, 0):>11,}" for code in codes)
        else:
            continue
        shares = f"{rate.labelled:>13.1%}{rate.coded:>8.1%}{rate.error * 100:>+7.1f}"
        yield f"  {outcome:12}{cells}{shares}"


def _summary(grouping: str, groups: Mapping[str, Agreement]) -> Iterator[str]:
    width = max(len(grouping), *(len(_line(name)) for name in groups))
    yield f"{grouping:{width}}{'rows':>9}{'kappa':>8}{'flagged':>9}{'declined error':>16}"
    for name, found in groups.items():
        error = found.rates["declined"].error * 100
        yield (
            f"{_line(name):{width}}{found.rows:>9,}{_kappa(found):>8}"
            f"{found.flagged:>9.1%}{error:>+16.1f}"
        )
