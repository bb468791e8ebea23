"""The `observatory` command. Only the subcommand that runs is imported."""

import sys
from importlib import import_module
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import typer

from app.domain.errors import InputError

#: Each name has a module in `app.cli` with a Typer called `command`.
COMMANDS = {
    "up": "Run everything on this machine: database, scheduler, worker and site.",
    "serve": "Serve the site.",
    "worker": "Ask the questions that the queue holds.",
    "scheduler": "Start runs on their schedules.",
    "probe": "Run now: ask, code, confirm any change, publish and exit.",
    "status": "Show each series' state, and what to do about it.",
    "notify": "Send a test message to everything that alerts go to.",
    "models": "Add and list tracked models.",
    "questions": "Check or show a question set, and draft its key points.",
    "estimate": "Estimate calls, tokens and cost, or plan for a budget.",
    "code": "Code replies from a JSON Lines file.",
    "validate": "Measure the parser against labelled replies.",
    "recode": "Apply this version's parser and today's key points to the whole history.",
    "import": "Load, code and publish an archive or your own logs.",
    "export": "Print published data, or write the site as plain files.",
    "publish": "Publish whatever is waiting, such as reviews.",
    "verify": "Recompute a release, and exit 1 on any difference.",
    "annotate": "Add a note to a model's timeline.",
    "simulate": "Measure the intervals and change alerts on simulated data.",
    "reviewers": "Manage the people who review replies.",
    "audit": "Correct a model's rate by blind reviews of a sample.",
    "withdraw": "Take a reply's text out of public view.",
    "backup": "Save the whole record to a file.",
    "restore": "Load a backup.",
    "gate": "Fail a build when a model's refusal contract breaks.",
}
_MODULES = {"import": "import_"}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("refusal-observatory"))
        raise typer.Exit


def _index() -> typer.Typer:
    """Help and suggestions for the command names, without importing any command."""
    index = typer.Typer(add_completion=False, no_args_is_help=True)

    @index.callback()
    def observatory(
        _: Annotated[
            bool, typer.Option("--version", callback=_show_version, help="Print the version.")
        ] = False,
    ) -> None:
        """A public record of how often language models decline to answer."""

    for name, summary in COMMANDS.items():
        index.command(name, help=summary)(lambda: None)
    return index


def main() -> None:
    """Exit 0 on success, 1 when a check failed, and 2 on unusable input or set-up."""
    if isinstance(sys.stdout, TextIOWrapper):
        # Results are data, so they are UTF-8 whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        _run(sys.argv[1:])
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(arguments: list[str]) -> None:
    name = arguments[0] if arguments else ""
    if name in COMMANDS:
        command = import_module(f"app.cli.{_MODULES.get(name, name)}").command
        arguments, program = arguments[1:], f"observatory {name}"
    else:
        command, program = _index(), "observatory"
    # Not `command()`: Typer's own traceback can print local variables, which can hold keys.
    typer.main.get_command(command)(arguments, prog_name=program)
