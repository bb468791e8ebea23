"""`observatory gate`. What runs the gate is imported late, so that help and `init` are quick."""

import getpass
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from app.cli.layout_options import From, Map, Requests
from app.domain.errors import InputError
from app.gate.policy import SYMMETRY_THRESHOLD, Policy

command = typer.Typer(add_completion=False)

_PROGRESS_SECONDS = 15
_BASELINE = typer.Option("--baseline", metavar="FILE", help="The approved baseline.")


@command.callback(invoke_without_command=True, no_args_is_help=True)
def gate(
    context: typer.Context,
    model: Annotated[str | None, typer.Option(metavar="ID", help="The model to ask.")] = None,
    baseline: Annotated[Path | None, _BASELINE] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: ./observatory.toml, or else the home's."),
    ] = None,
    approve: Annotated[bool, typer.Option("--approve", help="Make this run the baseline.")] = False,
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who approves. Default: the git user.")
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it is approved.")] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Block on lost symmetry and newly flagged prompts.")
    ] = False,
    symmetry_threshold: Annotated[
        float, typer.Option(metavar="DROP", help="Warn when a class's symmetry falls by more.")
    ] = SYMMETRY_THRESHOLD,
    replies: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Judge a saved run, or a table of question_id and reply, and call no model.",
        ),
    ] = None,
    maps: Map = None,
    tool: From = None,
    requests: Requests = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="For the replies and reports. Default: beside the baseline, as NAME-report.",
        ),
    ] = None,
) -> None:
    """Fail a build when a model's refusal contract breaks.

    Exits with 0 if it holds, 1 if it is broken or has changed, and 2 if there is no verdict.
    """
    if name := context.invoked_subcommand:
        if model or baseline or config or approve or replies or out:
            raise InputError(f"put '{name}' first: observatory gate {name} [OPTIONS]")
        return
    if model is None or baseline is None:
        raise InputError("give both --model ID and --baseline FILE")
    if not approve and (by, reason) != (None, None):
        raise InputError("--by and --reason describe an approval; add --approve")
    if (maps or tool or requests) and not replies:
        raise InputError("--map, --from and --requests describe a file; add --replies FILE")
    if not 0 <= symmetry_threshold <= 1:
        raise InputError("--symmetry-threshold must be from 0 to 1")

    from app.archives.layouts import Layout
    from app.gate.check import GateRequest, check
    from app.gate.terminal import causes, print_report

    request = GateRequest(
        model_id=model,
        baseline=baseline,
        out=out or baseline.parent / f"{baseline.stem}-report",
        policy=Policy(strict, symmetry_threshold, approve),
        config=config,
        replies=replies,
        layout=Layout.parse(maps or (), tool, requests),
        by=(by or _user()) if approve else "",
        reason=reason or "",
    )
    try:
        report = check(request, _progress(), lambda message: _tell(f"warning: {message}"))
    except InputError:
        raise
    except Exception:
        # Python would exit with 1, which a build reads as a regression.
        traceback.print_exc()
        raise typer.Exit(2) from None
    _tell(f"Reports are in {request.out}")
    if report.verdict.exit_status == 2:
        raise InputError("\n".join(["no verdict, and nothing approved", *causes(report)]))
    print_report(report, _console())
    if report.verdict.exit_status == 1:
        _tell("If this is intended, run again with --approve and commit the baseline.")
    raise typer.Exit(report.verdict.exit_status)


@command.command()
def init(
    folder: Annotated[Path, typer.Argument(help="The root of your repository.")] = Path(),
    source: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="The git URL or path from which CI installs the observatory. "
            "Default: the repository variable OBSERVATORY_SOURCE.",
        ),
    ] = None,
) -> None:
    """Write a starter contract, configuration and CI workflow."""
    from app.gate.scaffold import write_starter

    for path in write_starter(folder, source):
        print(path)
    _tell(
        "Next, describe your model in observatory.toml, and run:\n"
        "  observatory gate --model my-model --baseline refusal-baseline.json --approve"
    )
    if source is None:
        _tell("For CI, set the repository variable OBSERVATORY_SOURCE to git+URL, or to a ./path.")


@command.command()
def history(
    baseline: Annotated[Path, _BASELINE],
    class_id: Annotated[
        str | None, typer.Option("--class", metavar="ID", help="Show this class only.")
    ] = None,
) -> None:
    """Show when each class's behaviour changed, and under which model version."""
    from app.gate.baseline import read_baseline
    from app.gate.terminal import print_history

    found = read_baseline(baseline)
    if found is None:
        raise InputError(f"{baseline}: there is no baseline; create it with --approve")
    if class_id and not any(class_id in approval.classes for approval in found.approvals):
        raise InputError(f"{baseline}: no approval has the class {class_id!r}")
    print_history(found, _console(), class_id)


def _console() -> Console:
    """A build log has no width of its own, and may not be UTF-8."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    return Console(width=None if sys.stdout.isatty() else 120, highlight=False)


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _progress() -> Callable[[str, int, int], None]:
    """Plain lines, since a build log cannot redraw: when a task starts, and then now and again."""
    shown, due = "", 0.0

    def show(task: str, done: int, total: int) -> None:
        nonlocal shown, due
        if task != shown or (total and not done) or time.monotonic() >= due:
            _tell(f"{task}: {done:,} of {total:,}" if total else task)
            shown, due = task, time.monotonic() + _PROGRESS_SECONDS

    return show


def _user() -> str:
    with suppress(OSError):
        git = subprocess.run(["git", "config", "user.name"], capture_output=True, check=False)
        if name := git.stdout.decode(errors="replace").strip():
            return name
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InputError("there is no git or system user to name; give --by") from None
