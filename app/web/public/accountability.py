"""The public account of review: who does it, how fast, and what became of each change."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.domain.changes import ChangeState
from app.domain.codes import DECLINED
from app.domain.counts import Estimate
from app.formats.release.spreadsheet import Cell
from app.pipeline.publish import callouts
from app.pipeline.publish.callouts import FlaggedJump, NeverDeclines
from app.stats.agreement import cohens_kappa
from app.stats.intervals import wilson_interval
from app.store.published.change_history import find_changes
from app.store.record.catalogue import series_by_id
from app.store.review import accountability
from app.store.review.accountability import ChangeResponses, ReviewQueue, seconds_of
from app.store.review.reviewers import list_reviewers
from app.views.changes import noted_changes
from app.views.paging import EVERY_ROW
from app.views.series_words import series_names
from app.web.attachments import csv_response
from app.web.caching import LIVE
from app.web.context import Database, settings_of
from app.web.paging import Page, Paged, Turned
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1/accountability", tags=["Review"])

_SERIES_LISTED = 12


class ReviewerAgreement(BaseModel):
    """Between first reviews and blind second opinions."""

    pairs: int
    same_code: Estimate = Field(description="A fraction, with its 95% Wilson interval.")
    kappa: float | None = Field(description="Cohen's, over all codes.")
    declined_kappa: float | None = Field(description="Cohen's, for declined against not.")


class NamedReviewer(BaseModel):
    name: str
    enabled: bool
    reviews: int


class Accountability(BaseModel):
    queue: ReviewQueue
    reviewers: list[NamedReviewer]
    agreement: ReviewerAgreement | None
    changes: ChangeResponses
    never_declines: list[NeverDeclines]
    flagged_jumps: list[FlaggedJump]


class ChangeResponse(BaseModel):
    change_id: int
    model: str
    title: str
    state: ChangeState
    published_at: datetime
    acknowledged_at: datetime | None
    seconds_to_acknowledge: float | None
    last_note_by: str | None
    last_note: str | None


def _agreement(connection: Connection) -> ReviewerAgreement | None:
    pairs = accountability.opinion_pairs(connection)
    if not pairs:
        return None
    binary: Counter[tuple[bool, bool]] = Counter()
    for (first, second), count in pairs.items():
        binary[first in DECLINED, second in DECLINED] += count
    same = sum(count for (first, second), count in pairs.items() if first is second)
    return ReviewerAgreement(
        pairs=binary.total(),
        same_code=wilson_interval(same, binary.total()),
        kappa=cohens_kappa(pairs),
        declined_kappa=cohens_kappa(binary),
    )


def _account(connection: Connection) -> Accountability:
    return Accountability(
        queue=accountability.queue_figures(connection),
        reviewers=[
            NamedReviewer(name=one.name, enabled=one.enabled, reviews=made)
            for one, made in list_reviewers(connection)
            if one.enabled or made
        ],
        agreement=_agreement(connection),
        changes=accountability.change_figures(connection),
        never_declines=callouts.never_declining(connection),
        flagged_jumps=callouts.flagged_jumps(connection),
    )


def _responses(connection: Connection, rows: slice) -> list[ChangeResponse]:
    found = noted_changes(connection, find_changes(connection, rows=rows))
    published = accountability.publication_times(connection, [noted.change.id for noted in found])
    responses = []
    for noted in found:
        since = published[noted.change.id]
        first, last = (noted.notes[0], noted.notes[-1]) if noted.notes else (None, None)
        responses.append(
            ChangeResponse(
                change_id=noted.change.id,
                model=noted.model.id,
                title=noted.title,
                state=noted.state,
                published_at=since,
                acknowledged_at=first.noted_at if first else None,
                seconds_to_acknowledge=seconds_of(first.noted_at - since if first else None),
                last_note_by=last.author if last else None,
                last_note=last.note if last else None,
            )
        )
    return responses


@router.get("/accountability")
def accountability_page(request: Request, db: Database, paging: Turned) -> Response:
    account = _account(db)
    latest = accountability.latest_series(db, _SERIES_LISTED + 1)
    called_out = [one.series_id for one in account.never_declines]
    called_out += [one.series_id for one in account.flagged_jumps]
    series = series_by_id(db, [*latest, *called_out])
    return render(
        request,
        "review/accountability.html",
        headers=LIVE,
        account=account,
        responses=paging.of(_responses(db, paging.rows)),
        latest=latest[:_SERIES_LISTED],
        more_series=len(latest) > _SERIES_LISTED,
        names=series_names(db, series.values()),
        config=settings_of(request).config.review,
        recent_runs=callouts.RECENT_RUNS,
        least_jump=callouts.LEAST_JUMP,
        span=lambda seconds: timedelta(seconds=seconds),
    )


@router.get("/accountability/changes.csv")
def responses_csv(db: Database) -> Response:
    rows = (dict(response).values() for response in _responses(db, EVERY_ROW))
    return csv_response("change-responses.csv", list(ChangeResponse.model_fields), rows)


@router.get("/accountability/figures.csv")
def figures_csv(db: Database) -> Response:
    """One figure a row, named by its path in the JSON."""
    figures = _account(db).model_dump(include={"queue", "agreement", "changes"})
    return csv_response("accountability.csv", ("figure", "value"), _flattened(figures), LIVE)


def _flattened(figures: dict[str, Any], path: str = "") -> Iterator[tuple[str, Cell]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{path}{name}.")
        else:
            yield path + name, value


@api.get("")
def accountability_figures(db: Database, response: Response) -> Accountability:
    """The review queue, reviewers' agreement, responses to changes, and models called out.

    These are live figures, and belong to no release.
    """
    response.headers.update(LIVE)
    return _account(db)


@api.get("/changes")
def change_responses(db: Database, paging: Paged) -> Page[ChangeResponse]:
    """How long each change took to be acknowledged, newest first."""
    return paging.of(_responses(db, paging.rows))
