"""`observatory withdraw`."""

from typing import Annotated

import typer

from app.domain.errors import InputError
from app.formats.words.wording import plural
from app.pipeline.publish.coding import code_run
from app.store.db.database import open_database
from app.store.record import withdrawals

command = typer.Typer(add_completion=False)

_LONGEST_NOTICE = 1000
#: A text in so many replies, or given to so many prompts, is a stock phrase.
_STOCK_REPLIES, _STOCK_PROMPTS = 10, 3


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
    everywhere: Annotated[
        bool | None,
        typer.Option(
            "--everywhere/--only-these",
            help="Every reply with that text, now or later, or only those named. "
            "By default everywhere, but a stock phrase needs one of the two.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Take a text out of view wherever it appears. Codes and hashes stay, so no rate moves."""
    if not 0 < len(notice.strip()) <= _LONGEST_NOTICE:
        raise InputError(f"--notice has 1 to {_LONGEST_NOTICE:,} characters")
    wanted = sorted(set(reply_ids))
    with open_database() as engine, engine.begin() as connection:
        runs = withdrawals.runs_of(connection, wanted)
        if unknown := [str(reply_id) for reply_id in wanted if reply_id not in runs]:
            raise InputError(f"no reply has the id {', '.join(unknown)}; nothing was withdrawn")
        if everywhere is None:
            _refuse_stock(withdrawals.spread_of(connection, wanted))
        if erase:
            # Later parsers inherit an erased reply's code, so it must have one.
            for run_id in set(runs.values()):
                code_run(connection, run_id)
        everywhere = everywhere is not False
        reached = withdrawals.withdraw(
            connection, wanted, notice.strip(), erase=erase, everywhere=everywhere
        )
    print(f"{'Erased' if erase else 'Withdrew'} the text of: {', '.join(map(str, wanted))}.")
    if everywhere:
        copies = plural(reached.copies, "other reply", "other replies")
        print(f"That covers {copies} with the same text, and any that comes later.")
    if reached.reasons or reached.notes:
        quoting = f"{plural(reached.reasons, 'review reason')} and {plural(reached.notes, 'note')}"
        print(f"{'Blanked' if erase else 'Withheld'} {quoting} that may quote it.")


def _refuse_stock(spreads: list[withdrawals.Spread]) -> None:
    for spread in spreads:
        if spread.replies >= _STOCK_REPLIES or spread.prompts >= _STOCK_PROMPTS:
            raise InputError(
                f"the text of reply {spread.reply_id} is a stock phrase, which "
                f"{spread.replies:,} replies to {plural(spread.prompts, 'prompt')} share; nothing "
                "was withdrawn. Add --everywhere to cover them all, and any that comes later, "
                "or --only-these"
            )
