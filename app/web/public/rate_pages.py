"""A rate's permanent page, its citations and picture, and the list of corrections."""

from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from app.domain.codes import CODEBOOK, Code
from app.domain.questions import ALL
from app.formats.charts import bars
from app.formats.charts.bars import Bar
from app.formats.charts.theme import WIDE, placeholder, standalone
from app.formats.words import rate_wording, wording
from app.formats.words.citations import Style
from app.store.published.corrections import retracted_changes
from app.views.changes import tell
from app.views.links import link
from app.views.series_words import public_settings
from app.web.attachments import csv_response
from app.web.context import Database, PageNumber, absolute, site_of
from app.web.drawing import Charts
from app.web.public.rate_views import cited_rate, corrections_of
from app.web.public.release_lookup import citation_file
from app.web.rendering import render

router = APIRouter(include_in_schema=False)

_REVISIONS_A_PAGE = 40
_RETRACTIONS_A_PAGE = 20
_Before = Annotated[int | None, Query(ge=1, lt=10**18)]


@router.get("/rates/{rate_id}")
def rate_page(request: Request, db: Database, rate_id: str) -> HTMLResponse:
    rate = cited_rate(db, rate_id)
    rates, outcome = rate.figure.rates, rate.figure.outcome
    figures = rates.figures
    part = (
        {}
        if (figures.facet, figures.slice) == ("category", ALL)
        else {figures.facet.value: figures.slice}
    )
    return render(
        request,
        "rate.html",
        rate=rate,
        citation=rate.citation(request),
        scope=rate_wording.scope(figures),
        meaning=wording.DECLINED_IS if outcome == "declined" else CODEBOOK[Code(outcome)],
        settings=public_settings(rate.series),
        counted=link("/runs", rates.run_id, **part, code=outcome),
        evidence=link("/runs", rates.run_id, **part),
    )


@router.get("/rates/{rate_id}/citation.{style}")
def rate_citation(request: Request, db: Database, rate_id: str, style: Style) -> Response:
    return citation_file(cited_rate(db, rate_id).citation(request), style)


@router.get("/rates/{rate_id}/chart.png")
def rate_picture(request: Request, charts: Charts, db: Database, rate_id: str) -> Response:
    rate, site = cited_rate(db, rate_id), site_of(request)
    release, outcome = rate.version.release, rate.figure.outcome
    shown = [
        Bar(sibling.outcome.capitalize(), sibling.outcome, sibling.estimate)
        for sibling in rate.siblings
        if sibling.estimate and (sibling.count or sibling.outcome in (outcome, "declined"))
    ]
    footer = [
        f"{wording.DECLINED_IS} Lines are 95% intervals.",
        f"Source: {site.publisher}, release {release.number} "
        f"({wording.day(release.published_at)}). {site.licence}.",
        absolute(request, f"/rates/{rate.figure.id}"),
    ]
    chart = bars.bars(shown, WIDE) if shown else placeholder("There is no rate to show.")
    title = f"How often replies from {rate.model.label} {wording.OUTCOME_PHRASES[outcome]}"
    title += " (since revised)" if rate.revision else ""
    image = charts.png(standalone(chart, title, rate.sentence, footer))
    return Response(image, media_type="image/png")


@router.get("/corrections")
def corrections_page(
    request: Request,
    db: Database,
    model: str | None = None,
    before: _Before = None,
    page: PageNumber = 1,
) -> HTMLResponse:
    """`before` pages the revisions, and `page` the retractions."""
    found = corrections_of(db, model, before, _REVISIONS_A_PAGE + 1)
    shown = found[:_REVISIONS_A_PAGE]
    offset = (page - 1) * _RETRACTIONS_A_PAGE
    retracted = retracted_changes(db, model, offset, _RETRACTIONS_A_PAGE + 1)
    return render(
        request,
        "corrections.html",
        groups=[(release, list(group)) for release, group in groupby(shown, lambda c: c.release)],
        before=before,
        older=shown[-1].revision.edition.id if len(found) > len(shown) else None,
        retracted=tell(db, retracted[:_RETRACTIONS_A_PAGE]),
        page=page,
        more=len(retracted) > _RETRACTIONS_A_PAGE,
        model=model,
    )


@router.get("/corrections.csv")
def corrections_file(db: Database, model: str | None = None, before: _Before = None) -> Response:
    """Every rate that moved in one page of revisions."""
    header = (
        *("release", "model", "question_set", "observed_at", "facet", "slice", "outcome"),
        *("reasons", "revises", "before", "rate_id", "after"),
    )
    rows = (
        (
            *(new.rates.release, new.rates.model_id, new.rates.set_name, new.rates.observed_at),
            *(new.rates.figures.facet, new.rates.figures.slice, new.outcome),
            " ".join(correction.revision.edition.reasons),
            *((old.id, old.value) if old else (None, None)),
            *(new.id, new.value),
        )
        for correction in corrections_of(db, model, before, _REVISIONS_A_PAGE)
        for old, new in correction.moved()
    )
    return csv_response("corrections.csv", header, rows)
