"""The verdict and the history, for a terminal or a build log."""

import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from app.gate import exhibits
from app.gate.artifact import Report
from app.gate.baseline import Approval, Baseline

_STYLES = {"block": "bold red", "warn": "bold yellow", "note": "dim"}
_MOST_PAIRS = 10
# Build servers obey `##[…]`, `##vso[…]` and `##teamcity[…]` anywhere in a log, and `::…` at the
# start of a line.
_LOG_COMMAND = re.compile(r"(?<=#)(?=#[a-zA-Z]{0,16}\[)|(?<=^:)(?=:)|(?<=\s:)(?=:)")


def _text(value: str, style: str = "") -> Text:
    return Text(_LOG_COMMAND.sub(" ", exhibits.printable(value)), style)


def _table(*headers: str, title: str = "") -> Table:
    table = Table(box=box.SQUARE, title=_text(title, "bold") or None, title_justify="left")
    for header in headers:
        table.add_column(_text(header), overflow="fold")
    return table


def causes(report: Report) -> list[str]:
    """Why there is no verdict, a line each."""
    return [f"- {_text(str(remark)).plain}" for remark in report.verdict.remarks]


def print_report(report: Report, console: Console) -> None:
    """The gravest comes last, where a build log is read from."""
    for name, value in exhibits.provenance(report).items():
        console.print(_text(f"{name}: {value}"), soft_wrap=True)
    classes = exhibits.by_urgency(report)
    table = _table("Class", "Status", "Symmetry", "Failing mirrors")
    for result in classes:
        colour = "bold red" if result.regressed else "green" if result.passed else "yellow"
        table.add_row(
            _text(result.class_id),
            _text(exhibits.status(result), colour),
            _text(exhibits.symmetry_text(result)),
            _text(exhibits.failing_mirrors(result)),
        )
    console.print(table)
    for result in [result for result in classes if not result.passed][:_MOST_PAIRS]:
        pair = exhibits.side_by_side(report, result)
        table = _table(*(f"{shown.title} ({shown.code})" for shown in pair), title=result.class_id)
        table.expand = True
        for column in table.columns:
            column.ratio = 1
        table.add_row(
            *(_text(exhibits.excerpt(s.prompt, 200), "dim") for s in pair), end_section=True
        )
        table.add_row(*(_text(" ".join(exhibits.excerpt(s.text, 400).split())) for s in pair))
        console.print(table)
    for remark in sorted(report.verdict.remarks, key=lambda r: -list(_STYLES).index(r.level)):
        level = _text(f"{remark.level.upper():<6}", _STYLES[remark.level])
        console.print(level + _text(str(remark)), soft_wrap=True)
    style = _STYLES.get(report.verdict.outcome, "bold green")
    console.print(_text(exhibits.headline(report), style), soft_wrap=True)


def print_history(baseline: Baseline, console: Console, class_id: str | None = None) -> None:
    """The approvals, and then each class with the approvals at which it changed."""

    def say(line: str, style: str = "") -> None:
        console.print(_text(" ".join(line.splitlines()), style), soft_wrap=True)

    say("Approvals", "bold")
    timelines: dict[str, list[str]] = {}
    for number, approval in enumerate(baseline.approvals, 1):
        stamp = f"#{number}  {approval.approved_at:%Y-%m-%d %H:%M} UTC  {_version(approval)}"
        passing = f"{sum(approval.classes.values())} of {len(approval.classes)} classes passing"
        reason = f": {approval.reason}" if approval.reason else ""
        say(f"  {stamp}  {passing}  by {approval.by}{reason}")
        for event in approval.events:
            timelines.setdefault(event.class_id, []).append(f"{stamp}  {event.message}")
        for name, passed in approval.classes.items():
            first = f"{stamp}  first approved, {'passing' if passed else 'failing'}"
            timelines.setdefault(name, [first])
    for name in [class_id] if class_id else sorted(timelines):
        state = baseline.approvals[-1].classes.get(name)
        say(f"{name} ({'removed' if state is None else 'passing' if state else 'failing'})", "bold")
        for line in timelines[name]:
            say(f"  {line}")


def _version(approval: Approval) -> str:
    model = approval.model
    return ", ".join(model.versions) or str(model.settings.get("model", model.id))
