"""Audits in public: the corrected rates, and the parser's measured error."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from sqlalchemy import Connection

from app.domain.codes import Code
from app.domain.rates import Release
from app.domain.runs import Series
from app.formats.words.citations import Style
from app.formats.words.corrected_wording import asked
from app.pipeline.review.first_auditing import FirstAudit, first_audit
from app.stats.audit.allocation import ENOUGH
from app.store.record.catalogue import series_by_id
from app.store.record.releases import get_release
from app.store.review.first_audits import last_first_release
from app.views.audits import records
from app.views.audits.cited import cited_correction, corrected_figure, sample_behind
from app.views.audits.records import SeriesAudit, SeriesError
from app.views.audits.standing import AuditedRun, audited_runs, audits_of, standing_among
from app.views.evidence.releases import LATEST, find_release
from app.views.links import link
from app.views.series_words import series_names
from app.web.attachments import citation_file, csv_response
from app.web.context import Database, absolute, site_of
from app.web.paging import Page, Paged
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1/audit", tags=["Review"])

_ERRORS_LISTED = 50
_SAMPLE = ("reply_id", "run_id", "draw", "expected", "parser_version", "code", "reviewed_code")


@dataclass(frozen=True, slots=True)
class _Asked:
    series: Series
    release: Release | None
    #: Whether the reader named the release.
    frozen: bool
    #: What that release published, if it is of format 1.
    first: FirstAudit | None

    @property
    def number(self) -> int | None:
        return self.release.number if self.release else None

    @property
    def successor(self) -> dict[str, str]:
        """A header that points a superseded file to its correction."""
        address = link("/audit", self.series.id)
        return {"link": f'<{address}>; rel="successor-version"'} if self.first else {}


def _asked(
    db: Database,
    series_id: str,
    release: Annotated[str, Query(description="A number, a date or `latest`.")] = "",
) -> _Asked:
    series = series_by_id(db, [series_id]).get(series_id)
    if series is None:
        raise HTTPException(404, f"There is no series '{series_id}'.")
    found, frozen = find_release(db, release or LATEST), release not in ("", LATEST)
    first = first_audit(db, series, found) if frozen and found and found.format == 1 else None
    return _Asked(series, found, frozen, first)


Asked = Annotated[_Asked, Depends(_asked)]


def _audited(connection: Connection) -> list[tuple[Series, AuditedRun]]:
    """Each series' standing corrected rate, or else its audit so far."""
    runs = audited_runs(connection, None, None)
    found = sorted(series_by_id(connection, runs).values(), key=lambda s: (s.model_id, s.id))
    return [(series, standing_among(runs[series.id]) or runs[series.id][0]) for series in found]


def _errors(connection: Connection) -> list[SeriesError]:
    return [
        SeriesError(
            series_id=series.id,
            model=series.model_id,
            parser_version=run.whole.parser_version,
            error=error,
        )
        for series, run in _audited(connection)
        if (error := records.error_of(run))
    ]


@router.get("/audit")
def audits_page(request: Request, db: Database) -> Response:
    audited = _audited(db)
    names = series_names(db, [series for series, _ in audited])
    return render(request, "audits/all.html", audited=audited, names=names, enough=ENOUGH)


@router.get("/audit.csv")
def audits_csv(db: Database) -> Response:
    return csv_response("parser-error.csv", *records.errors_table(_errors(db)))


@router.get("/audit/rates/{corrected_id}")
def corrected_page(request: Request, db: Database, corrected_id: str) -> Response:
    cited = cited_correction(db, corrected_figure(db, corrected_id))
    return render(
        request,
        "audits/rate.html",
        cited=cited,
        asked=asked(cited.figure.published, cited.series),
        citation=cited.citation(site_of(request), absolute(request)),
        listed=_ERRORS_LISTED,
        enough=ENOUGH,
    )


@router.get("/audit/rates/{corrected_id}/citation.{style}")
def corrected_citation(request: Request, db: Database, corrected_id: str, style: Style) -> Response:
    cited = cited_correction(db, corrected_figure(db, corrected_id))
    return citation_file(cited.citation(site_of(request), absolute(request)), style)


@router.get("/audit/rates/{corrected_id}/sample.csv")
def corrected_sample(db: Database, corrected_id: str) -> Response:
    published = corrected_figure(db, corrected_id).published
    return _sample_csv(db, published.series_id, AuditedRun([published]))


@router.get("/audit/{series_id}")
def audit_page(request: Request, db: Database, wanted: Asked) -> Response:
    series = wanted.series
    name = series_names(db, [series])[series.id]
    if audit := wanted.first:
        pairs = Counter((reply.code, reply.verdict) for reply in audit.sample.replies)
        return render(
            request,
            "audits/superseded.html",
            audit=audit,
            release=wanted.release,
            now=audits_of(db, series, None),
            pairs=pairs,
            codes=[code for code in Code if any(code in pair for pair in pairs)],
            differing=[reply for reply in audit.sample.replies if reply.code is not reply.verdict],
            listed=_ERRORS_LISTED,
            series=series,
            name=name,
        )
    return render(
        request,
        "audits/series.html",
        audits=audits_of(db, series, wanted.number),
        release=wanted.release,
        pinned=wanted.number if wanted.frozen else None,
        superseded=wanted.release != get_release(db),
        earlier=last_first_release(db, series.id),
        enough=ENOUGH,
        series=series,
        name=name,
    )


@router.get("/audit/{series_id}/rates.csv")
def rates_csv(db: Database, wanted: Asked) -> Response:
    table = series_audit(db, wanted).table()
    return csv_response(f"audit-{wanted.series.id}.csv", *table, wanted.successor)


@router.get("/audit/{series_id}/sample.csv")
def sample_csv(db: Database, wanted: Asked) -> Response:
    series_id = wanted.series.id
    if wanted.first is None:
        return _sample_csv(db, series_id, audits_of(db, wanted.series, wanted.number).standing)
    rows = (
        (r.reply_id, r.run_id, r.draw.hex(), r.expected, r.parser_version, r.code, r.verdict)
        for r in wanted.first.sample.replies
    )
    return csv_response(f"audit-sample-{series_id}.csv", _SAMPLE, rows, wanted.successor)


def _sample_csv(connection: Connection, series_id: str, run: AuditedRun | None) -> Response:
    rows = (
        (
            r.reply_id,
            of.run_id,
            r.draw.hex(),
            r.expected,
            of.parser_version,
            r.code,
            r.verdict,
            kind,
        )
        for of in ([run.whole] if run else [])
        for kind, r in sample_behind(connection, of)
    )
    return csv_response(f"audit-sample-{series_id}.csv", (*_SAMPLE, "stratum"), rows)


@api.get("")
def parser_errors(db: Database, paging: Paged) -> Page[SeriesError]:
    """The parser's measured error on each series that has a corrected rate."""
    return paging.of(_errors(db)[paging.rows])


@api.get("/{series_id}")
def series_audit(db: Database, wanted: Asked) -> SeriesAudit:
    """A series' corrected rates, each beside the parser's."""
    if wanted.first and wanted.release:
        return records.superseded_audit(wanted.series, wanted.release, wanted.first)
    return records.series_audit(db, wanted.series, wanted.release)
