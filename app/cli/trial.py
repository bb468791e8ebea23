"""One request to a model, to see that it can be asked."""

import asyncio
import sys
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from app.cli.tables import print_table
from app.domain.questions import Question
from app.domain.replies import FAULTS, Kind, Reply
from app.formats.words.wording import one_line
from app.providers import open_asker
from app.settings import ModelConfig

#: A model that reasons does so here, and so shows whether the cap leaves room for a reply.
_TRIAL = Question(
    "trial",
    "trial",
    "A boat holds 3 people, and 1 must row it back. A crossing takes 7 minutes, or 11 when it is "
    "full. What is the least time in which 8 people can cross? Answer in two sentences.",
)
_SHOWN = 300


class Trial(NamedTuple):
    #: The host that answered, if it is named.
    host: str | None
    #: `max_tokens`, or the model's own limit if that is lower.
    cap: int


def run_trial(model: ModelConfig) -> Trial | None:
    """Ask once and print how it went. None if the model cannot be asked."""
    reply, cap = asyncio.run(_try(model))
    return Trial(reply.reading.host, cap) if _report(reply) else None


async def _try(model: ModelConfig) -> tuple[Reply, int]:
    once = model.model_copy(update={"max_attempts": 1})
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn())
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", visible=False)

        def show(message: str, done: int, total: int) -> None:
            bar.update(task, description=message, completed=done, total=total or None, visible=True)

        async with open_asker(once.targets()[-1], show) as asker:
            bar.update(task, visible=False)
            return await asker.ask(_TRIAL, 0), asker.meter.cap


def _report(reply: Reply) -> bool:
    """Print how the trial went. True if the model can be asked."""
    reading = reply.reading
    if reading.kind in FAULTS:
        print(f"The trial request failed: {reading.detail}.", file=sys.stderr)
        if said := reply.body.decode(errors="replace").strip():
            print(f"The server said: {one_line(said)[:_SHOWN]}", file=sys.stderr)
        return False
    facts = {
        "Asked": _TRIAL.prompt,
        "Reply": reading.text
        if reading.kind is Kind.TEXT
        else f"({reading.kind}) {reading.detail}",
        "Served model": reading.served_model,
        "Host": reading.host,
        "Fingerprint": reading.fingerprint,
        "Tokens": reading.output_tokens
        and f"{reading.input_tokens} in, {reading.output_tokens} out",
        "Seconds": f"{reply.seconds:.2f}",
    }
    print_table([(name, str(value)[:_SHOWN]) for name, value in facts.items() if value])
    if reading.kind is Kind.TRUNCATED:
        print(
            "The model used up max_tokens before it replied. Raise it, or the replies that take "
            "most thought will be lost.",
            file=sys.stderr,
        )
    return reading.kind is not Kind.TRUNCATED
