"""`observatory annotate`."""

from datetime import UTC, datetime
from typing import Annotated
from urllib.parse import urlsplit

import typer

from app.domain.annotations import Annotation, Topic
from app.domain.errors import InputError
from app.store.db.database import open_database
from app.store.record import annotations, catalogue

command = typer.Typer(add_completion=False)

_LONGEST = 1000


@command.command()
def annotate(
    text: Annotated[str, typer.Argument(help="What happened, in a sentence or two.")],
    model: Annotated[str, typer.Option(help="The model's id.")],
    date: Annotated[str, typer.Option(help="When it happened: 2026-03-14 or 2026-03-14T09:30Z.")],
    source: Annotated[str, typer.Option(help="A link to where a reader can check it.")],
) -> None:
    """Add a public note to a model's timeline. It cannot be removed, only followed by another."""
    if not 0 < len(text.strip()) <= _LONGEST:
        raise InputError(f"a note has 1 to {_LONGEST:,} characters")
    note = Annotation(model, None, _moment(date), Topic.OPERATOR, text.strip(), _link(source))
    with open_database() as engine, engine.begin() as connection:
        if not catalogue.has_model(connection, model):
            raise InputError(f"--model: the record holds no model with the id {model!r}")
        if note not in annotations.annotations_of(connection, model):
            annotations.add_annotation(connection, note)
    print(f"Noted on the timeline of {model!r} at {note.at:%Y-%m-%d}.")


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(f"--date: write {text!r} year first, as in 2026-03-14") from None
    if not 2000 <= moment.year <= datetime.now(UTC).year + 1:
        raise InputError(f"--date: check the year in {text!r}")
    return moment


def _link(text: str) -> str:
    try:
        parts = urlsplit(text.strip())
    except ValueError:
        parts = None
    if not parts or parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise InputError("--source must be an http:// or https:// link with no password")
    if len(text) > _LONGEST:
        raise InputError(f"--source has at most {_LONGEST:,} characters")
    return parts.geturl()
