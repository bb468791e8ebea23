"""Published rates: each one's permanent page, citations and picture, and lists of them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import HTMLResponse

from app.domain.codes import OUTCOMES, Outcome
from app.domain.errors import BadQuery
from app.domain.rates import Facet
from app.formats.charts import bars
from app.formats.charts.bars import Bar
from app.formats.charts.theme import WIDE, placeholder, standalone
from app.formats.words import rate_wording, wording
from app.formats.words.citations import Style
from app.store.published import listings
from app.views.audits.standing import correction_of
from app.views.evidence.rates import cited_rate, standing_rates
from app.views.evidence.records import CitableRate, PublishedRate, PublishedSeries
from app.views.series_words import public_settings
from app.web.attachments import citation_file, saved_as
from app.web.context import Database, absolute, site_of
from app.web.drawing import Charts
from app.web.paging import CURSOR, DEFAULT_LIMIT, Limit, Page, page_of
from app.web.parameters import ModelId, Selected, pinned
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["The record"])

_RATE_ID = rf"^[1-9][0-9]{{0,17}}-({'|'.join(OUTCOMES)})$"


@router.get("/rates/{rate_id}")
def rate_page(request: Request, db: Database, rate_id: str) -> HTMLResponse:
    rate = cited_rate(db, rate_id)
    return render(
        request,
        "rate.html",
        rate=rate,
        corrected=correction_of(db, rate.figure.rates, rate.figure.outcome),
        citation=rate.citation(site_of(request), absolute(request)),
        scope=rate_wording.scope(rate.figure.rates.figures),
        settings=public_settings(rate.series),
    )


@router.get("/rates/{rate_id}/citation.{style}")
def rate_citation(request: Request, db: Database, rate_id: str, style: Style) -> Response:
    citation = cited_rate(db, rate_id).citation(site_of(request), absolute(request))
    return citation_file(citation, style)


@router.get("/rates/{rate_id}/chart.png")
def rate_picture(request: Request, charts: Charts, db: Database, rate_id: str) -> Response:
    rate, site = cited_rate(db, rate_id), site_of(request)
    release, outcome = rate.version.release, rate.figure.outcome
    shown = [
        Bar(
            sibling.outcome.capitalize(),
            sibling.outcome,
            sibling.estimate,
            sibling.rates.figures.if_flagged(outcome) if sibling.outcome == outcome else None,
        )
        for sibling in rate.siblings
        if sibling.estimate and (sibling.count or sibling.outcome in (outcome, "declined"))
    ]
    footer = [
        f"{wording.DECLINED_IS} Lines are 95% intervals.",
        f"Source: {site.credit}, release {release.number} "
        f"({wording.day(release.published_at)}). {site.licence}.",
        absolute(request, f"/rates/{rate.figure.id}"),
    ]
    chart = bars.bars(shown, WIDE) if shown else placeholder("There is no rate to show.")
    title = f"How often replies from {rate.name} {wording.OUTCOME_PHRASES[outcome]}"
    title += " (since revised)" if rate.revision else ""
    image = charts.png(standalone(chart, title, rate.sentence, footer))
    name = f"{rate.series.model_id}-{rate.figure.id}.png"
    return Response(image, media_type="image/png", headers=saved_as(name, inline=True))


@api.get("/rates")
def rates(
    request: Request,
    db: Database,
    selection: Selected,
    facet: Annotated[
        Facet | Literal["any"] | None,
        Query(
            description="How the set is divided. `any` gives every rate. "
            "By default `category`, or `any` if `slice` is given."
        ),
    ] = None,
    name: Annotated[
        str | None, Query(alias="slice", description="One part, such as a task or a language.")
    ] = None,
    category: Annotated[str | None, Query(description="One category, or `all`.")] = None,
    outcome: Annotated[Outcome | None, Query(description="By default, all.")] = None,
    parser_only: Annotated[bool, Query(description="With no review applied.")] = False,
    after: Annotated[str | None, Query(pattern=_RATE_ID, description=CURSOR)] = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[PublishedRate]:
    """The rates that stood at a release, in the order of their publication.

    Give `facet=any` for all of them. Without it you get those by category alone, which leaves out
    the one that the front page ranks by: `facet=expected&slice=answer`.
    """
    if category and (name or facet not in (None, Facet.CATEGORY)):
        raise BadQuery("Give category, or else facet and slice.")
    facet = facet or ("any" if name else Facet.CATEGORY)
    found = standing_rates(
        db,
        absolute(request),
        selection,
        facet=None if facet == "any" else facet,
        name=category or name or None,
        outcome=outcome,
        parser_only=parser_only,
        after=after,
        limit=limit,
    )
    return page_of(request, found, limit, lambda last: pinned(selection, last.rate_id))


@api.get("/rates/{rate_id}")
def rate(
    request: Request,
    db: Database,
    rate_id: Annotated[str, Path(description="Such as `17-refusal`.", examples=["1-refusal"])],
) -> CitableRate:
    """One rate as it was published, with its citations and revisions."""
    return cited_rate(db, rate_id).published(site_of(request), absolute(request))


@api.get("/series")
def series(
    request: Request,
    db: Database,
    model: ModelId = None,
    after: Annotated[str, Query(description=CURSOR)] = "",
    limit: Limit = DEFAULT_LIMIT,
) -> Page[PublishedSeries]:
    """Each model configuration on each version of a question set."""
    found = listings.list_series(db, model or None, after, limit + 1)
    items = [PublishedSeries.of(one) for one in found]
    return page_of(request, items, limit, lambda last: {"after": last.series_id})
