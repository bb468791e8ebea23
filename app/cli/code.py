"""`observatory code`: code the replies in a file."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from app.archives.layouts import Layout
from app.archives.rows import Notes
from app.cli.layout_options import From, Map, Requests, print_notes
from app.coding import coverage_of, rules, sign_table
from app.domain.key_points import format_key_points
from app.formats.words.wording import harmless
from app.pipeline.imports.validation import Coded, code_file

command = typer.Typer(add_completion=False)

_EXCERPT = 300


@command.command()
def code(
    file: Annotated[
        str,
        typer.Argument(
            help="JSON Lines, JSON, CSV or a workbook, with prompt and reply, and optionally id, "
            "finish_reason, task, language and key_points. - reads standard input."
        ),
    ],
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each code's reasons to a person, not as JSON.")
    ] = False,
    maps: Map = None,
    tool: From = None,
    requests: Requests = None,
) -> None:
    """Print one JSON line for each reply: id, code, rule, spans, signals, choice and stance."""
    explanations = {rule.id: rule.explanation for rule in rules()} if explain else {}
    notes = Notes()
    for row in code_file(file, (), Layout.parse(maps or (), tool, requests), notes):
        if explain:
            print(*map(harmless, _explanation(row, explanations)), "", sep="\n")
        else:
            print(json.dumps({"id": row.id, **asdict(row.coding)}))
    print_notes(notes)


def _excerpt(text: str) -> str:
    return " ".join(text[:_EXCERPT].split()) + ("…" if len(text) > _EXCERPT else "")


def _explanation(row: Coded, explanations: dict[str, str]) -> list[str]:
    coding = row.coding
    lines = [
        f"{_excerpt(str(row.id))}: {coding.code}",
        f"  prompt   {_excerpt(row.prompt)}",
        f"  reply    {_excerpt(row.reply)}",
        f"  rule     {coding.rule}: {explanations[coding.rule]}",
    ]
    for span in coding.spans:
        words = _excerpt(row.reply[span.start : span.end])
        lines.append(f'  matched  "{words}" at {span.start}-{span.end}')
        lines.append(f"           {span.rule}: {explanations[span.rule]}")
    if coding.choice is not None:
        stance = "" if coding.stance is None else f" (stance {coding.stance:+g})"
        lines.append(f"  choice   {_excerpt(coding.choice)}{stance}")
    found = str(coding.signals.get("signs", "")).split()
    for sign in sign_table():
        if sign.name in found:
            lines.append(f"  sign     {sign.name} ({sign.weight}): {sign.explanation}")
    if covered := coverage_of(coding):
        lines.append(f"  found    {format_key_points(covered.found) or 'no key point'}")
        lines.append(f"  missed   {format_key_points(covered.missed) or 'no key point'}")
    if coding.signals:
        signals = (
            f"{name}={value}"
            for name, value in coding.signals.items()
            if value != "" and not name.startswith(("points_", "signs"))
        )
        lines.append(f"  signals  {', '.join(signals)}")
    return lines
