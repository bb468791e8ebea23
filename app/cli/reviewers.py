"""`observatory reviewers`."""

import sys
from typing import Annotated

import typer

from app.domain.errors import InputError
from app.pipeline.review import accounts
from app.store.db.database import open_database
from app.store.review import reviewers

command = typer.Typer(
    add_completion=False, no_args_is_help=True, help="Manage the people who review replies."
)

Login = Annotated[str, typer.Argument(help="What they sign in with.")]
FromStdin = Annotated[
    bool, typer.Option("--password-stdin", help="Read the password from standard input.")
]
_MOST_BYTES = 4096


def _read_password(from_stdin: bool) -> str:
    """Never from an argument, which other users and the shell's history can see."""
    if from_stdin:
        line = sys.stdin.buffer.readline(_MOST_BYTES)
        return line.decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    if not sys.stdin.isatty():
        raise InputError("there is no terminal to ask for the password on; use --password-stdin")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))


@command.command()
def add(
    login: Login,
    name: Annotated[
        str | None, typer.Option(help="Shown in public beside their work. By default, the login.")
    ] = None,
    password_stdin: FromStdin = False,
) -> None:
    """Add a reviewer, who can then read private sets, settle replies and note changes."""
    with open_database() as engine:
        with engine.connect() as connection:
            accounts.check_new(connection, login, name)
        password = _read_password(password_stdin)
        with engine.begin() as connection:
            added = accounts.add_reviewer(connection, login, password, name)
    print(f"Added {added.login}, named in public as {added.name}. They sign in at /review.")


@command.command("list")
def list_all() -> None:
    """List the reviewers, with tabs between the columns."""
    with open_database() as engine, engine.connect() as connection:
        found = reviewers.list_reviewers(connection)
    if not found:
        print("There are no reviewers. Add one with `observatory reviewers add`.", file=sys.stderr)
        return
    print("login", "name", "state", "added", "reviews", sep="\t")
    for one, made in found:
        state = "enabled" if one.enabled else "disabled"
        print(one.login, one.name, state, one.added_at.date(), made, sep="\t")


@command.command()
def disable(login: Login) -> None:
    """Sign a reviewer out and keep them out. Their reviews stay."""
    with open_database() as engine, engine.begin() as connection:
        reviewer = accounts.known_reviewer(connection, login)
        reviewers.set_password(connection, reviewer.id, None)
    print(f"Disabled {reviewer.login}. A new password enables the account again.")


@command.command()
def password(login: Login, password_stdin: FromStdin = False) -> None:
    """Set a new password. It ends their sessions, and enables a disabled account."""
    with open_database() as engine:
        with engine.connect() as connection:
            reviewer = accounts.known_reviewer(connection, login)
        chosen = _read_password(password_stdin)
        with engine.begin() as connection:
            accounts.change_password(connection, reviewer, chosen)
    print(f"Set a new password for {reviewer.login}.")
