"""`observatory withdraw`."""

import sys
from typing import Annotated

import typer

from app.domain.errors import InputError
from app.pipeline.publish.coding import code_run
from app.store.db.database import open_database
from app.store.record import withdrawals

command = typer.Typer(add_completion=False)

_LONGEST_NOTICE = 1000
_COPIES_SHOWN = 20


@command.command()
def withdraw(
    reply_ids: Annotated[
        list[int],
        typer.Argument(metavar="REPLY_ID...", min=1, max=2**63 - 1, help="As in /replies/ID."),
    ],
    notice: Annotated[
        str, typer.Option("--notice", "--reason", help="What readers see in place of the text.")
    ],
    erase: Annotated[
        bool, typer.Option("--erase", help="Also delete the text and raw body, for good.")
    ] = False,
) -> None:
    """Take replies' text out of public view. Their codes and hashes stay, so no rate moves."""
    if not 0 < len(notice.strip()) <= _LONGEST_NOTICE:
        raise InputError(f"--notice has 1 to {_LONGEST_NOTICE:,} characters")
    wanted = sorted(set(reply_ids))
    with open_database() as engine, engine.begin() as connection:
        runs = withdrawals.runs_of(connection, wanted)
        if unknown := [str(reply_id) for reply_id in wanted if reply_id not in runs]:
            raise InputError(f"no reply has the id {', '.join(unknown)}; nothing was withdrawn")
        if erase:
            # Later parsers inherit an erased reply's code, so it must have one.
            for run_id in set(runs.values()):
                code_run(connection, run_id)
        withdrawals.withdraw(connection, wanted, notice.strip(), erase=erase)
        copies = withdrawals.copies_of(connection, wanted)
    print(f"{'Erased' if erase else 'Withdrew'} the text of: {', '.join(map(str, wanted))}.")
    if copies:
        shown = " ".join(map(str, copies[:_COPIES_SHOWN]))
        more = f" and {len(copies) - _COPIES_SHOWN:,} more" if len(copies) > _COPIES_SHOWN else ""
        print(f"The same text is still in these replies: {shown}{more}.", file=sys.stderr)
