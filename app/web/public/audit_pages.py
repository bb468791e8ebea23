"""The blind audit in public: the parser's measured error, and the rates corrected for it."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.domain.codes import Code
from app.domain.counts import Estimate
from app.domain.questions import Expected
from app.domain.rates import Release
from app.domain.runs import Series
from app.formats.release.spreadsheet import Cell
from app.pipeline.review.auditing import audit_of, samples_of
from app.stats.audit import ParserError
from app.store.record.catalogue import series_by_id
from app.store.record.releases import get_release
from app.views.evidence.releases import LATEST, find_release
from app.views.series_names import series_names
from app.web.attachments import csv_response
from app.web.context import Database, settings_of
from app.web.paging import Page, Paged
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1/audit", tags=["Review"])

_ERRORS_LISTED = 50
_ESTIMATES = ("plain", "corrected", "missed", "spurious")


class SeriesError(BaseModel):
    series_id: str
    model: str
    parser_version: str
    error: ParserError = Field(description="`missed` and `spurious` are of declined replies.")


class AuditedRate(BaseModel):
    """Fractions with 95% intervals, pooled over the audited runs."""

    expected: Expected | None = Field(description="Only these questions. Null is the whole set.")
    outcome: str
    n: int
    audited: int
    plain: Estimate = Field(description="By the parser alone.")
    corrected: Estimate
    missed: Estimate = Field(description="Of audited replies: only the reviewer saw the outcome.")
    spurious: Estimate = Field(description="Of audited replies: only the parser saw it.")
    if_flagged: float = Field(description="The corrected rate if every flagged reply counted.")
    rough: bool = Field(description="Whether the intervals rest on few mirror classes.")


class SeriesAudit(BaseModel):
    """With no audit, `error` is null and `rates` is empty."""

    series_id: str
    model: str
    release: int | None
    parser_version: str | None = None
    runs: int = Field(default=0, description="The complete runs that the sample is drawn from.")
    other_runs: int | None = Field(default=None, description="Those that it is not.")
    first_run_at: datetime | None = None
    last_run_at: datetime | None = None
    error: ParserError | None = None
    rates: list[AuditedRate] = []


def _release(
    db: Database, release: Annotated[str, Query(description="A number, a date or `latest`.")] = ""
) -> Release | None:
    return find_release(db, release or LATEST)


AtRelease = Annotated[Release | None, Depends(_release)]


def _series(connection: Connection, series_id: str) -> Series:
    found = series_by_id(connection, [series_id])
    if not found:
        raise HTTPException(404, f"There is no series '{series_id}'.")
    return found[series_id]


def _errors(connection: Connection) -> tuple[list[SeriesError], list[Series]]:
    samples = samples_of(connection, get_release(connection))
    found = sorted(series_by_id(connection, samples).values(), key=lambda s: (s.model_id, s.id))
    errors = [
        SeriesError(
            series_id=series.id,
            model=series.model_id,
            parser_version=samples[series.id].parser_version,
            error=error,
        )
        for series in found
        if (error := samples[series.id].error)
    ]
    return errors, found


@router.get("/audit")
def audits_page(request: Request, db: Database) -> Response:
    errors, series = _errors(db)
    return render(request, "review/audits.html", errors=errors, names=series_names(db, series))


@router.get("/audit.csv")
def audits_csv(db: Database) -> Response:
    shares = ("wrong", "missed", "spurious")
    rows: Iterator[list[Cell]] = (
        [
            one.series_id,
            one.model,
            one.parser_version,
            one.error.audited,
            *_spread(one.error, shares),
        ]
        for one in _errors(db)[0]
    )
    header = ("series_id", "model", "parser_version", "audited", *_bounded(shares))
    return csv_response("parser-error.csv", header, rows)


def _bounded(names: tuple[str, ...]) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


def _spread(source: object, names: tuple[str, ...]) -> list[float]:
    estimates: list[Estimate] = [getattr(source, name) for name in names]
    return [round(number, 6) for e in estimates for number in (e.value, e.low, e.high)]


@router.get("/audit/{series_id}")
def audit_page(request: Request, db: Database, series_id: str, release: AtRelease) -> Response:
    series = _series(db, series_id)
    audit = audit_of(db, series, release)
    replies = audit.sample.replies if audit else []
    pairs = Counter((reply.code, reply.verdict) for reply in replies)
    differing = [reply for reply in replies if reply.code is not reply.verdict]
    return render(
        request,
        "review/audit.html",
        series=series,
        name=series_names(db, [series])[series.id],
        audit=audit,
        release=release,
        superseded=release != get_release(db),
        share=settings_of(request).config.review.audit_share,
        pairs=pairs,
        codes=[code for code in Code if any(code in pair for pair in pairs)],
        differing=differing[:_ERRORS_LISTED],
        more=len(differing) > _ERRORS_LISTED,
    )


@router.get("/audit/{series_id}/rates.csv")
def rates_csv(db: Database, series_id: str, release: AtRelease) -> Response:
    audit = series_audit(db, series_id, release)
    shared = ["series_id", "model", "release", "parser_version", "runs"]
    shared += ("first_run_at", "last_run_at")
    own = ("expected", "outcome", "n", "audited", "if_flagged", "rough")
    rows = (
        [getattr(audit, name) for name in shared]
        + [getattr(rate, name) for name in own]
        + _spread(rate, _ESTIMATES)
        for rate in audit.rates
    )
    return csv_response(f"audit-{series_id}.csv", [*shared, *own, *_bounded(_ESTIMATES)], rows)


@router.get("/audit/{series_id}/sample.csv")
def sample_csv(db: Database, series_id: str, release: AtRelease) -> Response:
    sample = samples_of(db, release, _series(db, series_id).id).get(series_id)
    rows = (
        (r.reply_id, r.run_id, r.draw.hex(), r.expected, r.parser_version, r.code, r.verdict)
        for r in (sample.replies if sample else ())
    )
    header = ("reply_id", "run_id", "draw", "expected", "parser_version", "code", "reviewed_code")
    return csv_response(f"audit-sample-{series_id}.csv", header, rows)


@api.get("")
def parser_errors(db: Database, paging: Paged) -> Page[SeriesError]:
    """The parser's measured error on each series that has a blind audit."""
    return paging.of(_errors(db)[0][paging.rows])


@api.get("/{series_id}")
def series_audit(db: Database, series_id: str, release: AtRelease) -> SeriesAudit:
    """A series' blind audit, with each audit-corrected rate beside the plain one."""
    series = _series(db, series_id)
    named = SeriesAudit(
        series_id=series.id, model=series.model_id, release=release.number if release else None
    )
    audit = audit_of(db, series, release)
    if audit is None:
        return named
    rates = [
        AuditedRate(
            expected=scope.expected,
            outcome=outcome,
            n=scope.n,
            audited=rate.error.audited,
            plain=rate.plain,
            corrected=rate.corrected,
            missed=rate.error.missed,
            spurious=rate.error.spurious,
            if_flagged=rate.if_flagged,
            rough=scope.rough,
        )
        for scope in audit.scopes
        for outcome, rate in scope.rates.items()
    ]
    covered = ("runs", "other_runs", "first_run_at", "last_run_at")
    measured = {"parser_version": audit.sample.parser_version, "error": audit.sample.error}
    return named.model_copy(
        update={name: getattr(audit, name) for name in covered} | measured | {"rates": rates}
    )
