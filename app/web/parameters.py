"""Query parameters that several routes share, and the refusal of those that none knows."""

from typing import Annotated, get_origin

from fastapi import Depends, Query, Request, params
from fastapi.dependencies.utils import get_flat_params
from pydantic import BeforeValidator

from app.domain.errors import BadQuery
from app.store.published.listings import Selection
from app.views.evidence.releases import LATEST, find_release, moment_of, release_at
from app.web.context import Database

#: A form sends an empty field for a filter that is not in use.
Blank = BeforeValidator(lambda value: value or None)
ModelId = Annotated[str | None, Query(description="A model's id.")]
#: Excel needs a byte-order mark to read UTF-8, and some programs take one for part of the header.
ForExcel = Annotated[bool, Query(alias="excel")]


async def refuse_unknown(request: Request) -> None:
    """A misspelt filter that is ignored gives a wrong answer that looks like a right one."""
    if not (request.scope["path"].startswith("/api/") and request.query_params):
        return
    known = {
        field.alias: get_origin(field.field_info.annotation) is list
        for field in get_flat_params(request.scope["route"].dependant)
        if isinstance(field.field_info, params.Query)
    }
    for name in request.query_params:
        if name not in known:
            takes = ", ".join(sorted(known)) or "no parameter"
            raise BadQuery(f"{name[:80]}: not a parameter of this endpoint, which takes {takes}.")
        if len(request.query_params.getlist(name)) > 1 and not known[name]:
            raise BadQuery(f"{name}: give it once.")


def _release(
    db: Database,
    release: Annotated[int | None, Query(ge=1, description="By default, the latest.")] = None,
    as_of: Annotated[
        str | None,
        Query(
            description="As published at the end of a day, or at a time.", examples=["2031-01-31"]
        ),
    ] = None,
) -> int | None:
    if as_of and release:
        raise BadQuery("Give release or as_of, not both.")
    found = release_at(db, as_of) if as_of else release and find_release(db, str(release))
    return found.number if found else None


#: The release that `release` or `as_of` names. None, for the latest, if neither is given.
AtRelease = Annotated[int | None, Depends(_release)]


def _selection(
    db: Database,
    release: AtRelease,
    model: ModelId = None,
    series: Annotated[str | None, Query(description="A series' id.")] = None,
    question_set: Annotated[str | None, Query(description="A set's name.")] = None,
    run: Annotated[int | None, Query(ge=1, lt=10**18, description="A run's id.")] = None,
    start: Annotated[str | None, Query(alias="from", description="The first day or time.")] = None,
    end: Annotated[str | None, Query(alias="to", description="The last day or time.")] = None,
) -> Selection:
    latest = None if release else find_release(db, LATEST)
    return Selection(
        release=latest.number if latest else release or 0,
        model_id=model or None,
        series_id=series or None,
        set_name=question_set or None,
        run_id=run,
        start=moment_of("from", start, end_of_day=False),
        end=moment_of("to", end, end_of_day=True),
    )


Selected = Annotated[Selection, Depends(_selection)]


def pinned(selection: Selection, after: object) -> dict[str, object]:
    """Later pages come from the same release, whatever is published meanwhile."""
    return {"after": after, "release": selection.release, "as_of": None}
