"""`observatory validate`: measure the parser against labelled replies."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated

import typer

from app.archives.layouts import Layout
from app.archives.rows import Notes
from app.cli.layout_options import From, Map, Requests, print_notes
from app.cli.tables import print_table
from app.coding import PARSER_VERSION, RULEBOOK_HASH
from app.domain.codes import Code
from app.formats.words.wording import one_line, plural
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
    """Print κ, silent misses, the flagged share, each rate's error and the confusion matrix.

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
            print(f"\n{grouping.capitalize()} {one_line(name)}: {_headline(found)}")
            _print_matrix(found)
    print("\nRates are shares of a group's rows. An error is coded less labelled, in points.")
    print("Silent misses are the rows labelled as declining that are coded answer.")
    print("Declining is the share of flagged rows that are labelled so.")
    for grouping, groups in figures.items():
        _print_summary(grouping, groups)


def _kappa(found: Agreement) -> str:
    return "n/a" if found.kappa is None else f"{found.kappa:.3f}"


def _headline(found: Agreement) -> str:
    return f"{plural(found.rows, 'row')}, kappa {_kappa(found)}, {found.flagged:.1%} flagged"


def _print_matrix(found: Agreement) -> None:
    """Labels down the side, codes along the top, and each label's rate beside its row."""
    codes = [code for code in Code if any(code in row for row in found.confusion.values())]
    rows = [("label/code", *codes, "labelled", "coded", "error")]
    for outcome, rate in found.rates.items():
        if outcome == "declined":
            cells = [""] * len(codes)
        elif rate.labelled or rate.coded:
            cells = [f"{found.confusion.get(Code(outcome), {}).get(code, 0):,}" for code in codes]
        else:
            continue
        shares = (f"{rate.labelled:.1%}", f"{rate.coded:.1%}", f"{rate.error * 100:+.1f}")
        rows.append((outcome, *cells, *shares))
    print_table(rows, "<" + ">" * (len(codes) + 3), indent="  ")


def _print_summary(grouping: str, groups: Mapping[str, Agreement]) -> None:
    rows: list[tuple[str, ...]] = [
        (grouping, "rows", "kappa", "silent misses", "flagged", "declining", "declined error")
    ]
    for name, found in groups.items():
        error = f"{found.rates['declined'].error * 100:+.1f}"
        shares = (found.silent_misses, found.flagged, found.flagged_declining)
        percents = ("n/a" if share is None else f"{share:.1%}" for share in shares)
        rows.append((name, f"{found.rows:,}", _kappa(found), *percents, error))
    print()
    print_table(rows, "<>>>>>>")
