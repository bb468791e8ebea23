"""The record itself as JSON: series, rates, replies, releases and corrections."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request

from app.domain.codes import CODEBOOKS, OUTCOMES, Code, Outcome
from app.domain.questions import ALL
from app.domain.rates import Facet, Rates, parse_rate_id
from app.domain.runs import Series
from app.formats.release import dictionary
from app.formats.release.rows import rate_rows
from app.store.published import listings
from app.store.published.listings import Selection
from app.store.published.release_history import Additions, list_releases
from app.store.record.catalogue import series_by_id
from app.views import records as schemas
from app.views.series_words import public_settings
from app.web.context import Database, absolute, site_of
from app.web.paging import DEFAULT_LIMIT, After, Limit, Page, page_of
from app.web.public.rate_views import Correction, cited_rate, corrections_of
from app.web.public.release_lookup import (
    LATEST,
    find_release,
    moment_of,
    release_at,
    require_release,
)
from app.web.public.reply_views import published

router = APIRouter(prefix="/api/v1", tags=["The record"])

_RATE_ID = rf"^[1-9][0-9]{{0,17}}-({'|'.join(OUTCOMES)})$"
_CURSOR = "Where the last page ended. `next` fills this in."
_Model = Annotated[str | None, Query(description="A model's id.")]
_Before = Annotated[int | None, Query(ge=1, lt=2**31, description=_CURSOR)]
_Few = Annotated[int, Query(ge=1, le=200, description="Items on a page.")]
_AsOf = Annotated[
    str | None,
    Query(description="As published at the end of a day, or at a time.", examples=["2031-01-31"]),
]


def _selection(
    db: Database,
    model: _Model = None,
    series: Annotated[str | None, Query(description="A series' id.")] = None,
    question_set: Annotated[str | None, Query(description="A set's name.")] = None,
    run: Annotated[int | None, Query(ge=1, lt=10**18, description="A run's id.")] = None,
    start: Annotated[str | None, Query(alias="from", description="The first day or time.")] = None,
    end: Annotated[str | None, Query(alias="to", description="The last day or time.")] = None,
    release: Annotated[int | None, Query(ge=1, description="By default, the latest.")] = None,
    as_of: _AsOf = None,
) -> Selection:
    if as_of and release:
        raise HTTPException(422, "Give release or as_of, not both.")
    found = release_at(db, as_of) if as_of else find_release(db, str(release or LATEST))
    return Selection(
        found.number if found else 0,
        *(model or None, series or None, question_set or None, run),
        moment_of("from", start, end_of_day=False),
        moment_of("to", end, end_of_day=True),
    )


_Selected = Annotated[Selection, Depends(_selection)]


def _pinned(selection: Selection, after: object) -> dict[str, object]:
    """Later pages come from the same release, whatever is published meanwhile."""
    return {"after": after, "release": selection.release, "as_of": None}


def _rate_fields(
    request: Request, rates: Rates, method: str, origin: str, series: Series
) -> list[dict[str, object]]:
    facet, name = rates.figures.facet, rates.figures.slice
    file = dictionary.RATES if facet is Facet.CATEGORY else dictionary.SLICES
    shared = {
        "facet": facet,
        "slice": name,
        "observed_at": rates.observed_at.replace(microsecond=0),
    }
    return [
        {"category": None, "url": absolute(request, f"/rates/{row[0]}")}
        | dict(zip(file.header, row, strict=True))
        | shared
        for row in rate_rows(rates, method, origin, series.source)
    ]


@router.get("/rates")
def rates(
    request: Request,
    db: Database,
    selection: _Selected,
    facet: Annotated[Facet, Query(description="How the set is divided.")] = Facet.CATEGORY,
    name: Annotated[
        str | None, Query(alias="slice", description="One part, such as a task or a language.")
    ] = None,
    category: Annotated[str | None, Query(description="One category, or `all`.")] = None,
    outcome: Annotated[Outcome | None, Query(description="By default, all.")] = None,
    parser_only: Annotated[bool, Query(description="With no review applied.")] = False,
    after: Annotated[str | None, Query(pattern=_RATE_ID, description=_CURSOR)] = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[schemas.PublishedRate]:
    """The rates that stood at a release, in the order of their publication."""
    if category and (name or facet is not Facet.CATEGORY):
        raise HTTPException(422, "Give category, or else facet and slice.")
    order = list(OUTCOMES)
    first, last_outcome = parse_rate_id(after or "") or (0, order[0])
    found = listings.list_rates(
        db,
        selection,
        facet,
        category or name or None,
        parser_only=parser_only,
        first=first,
        limit=limit // (1 if outcome else len(CODEBOOKS[1].outcomes)) + 2,
    )
    editions = listings.editions_by_id(db, [row.edition_id for row in found])
    origins = listings.origins_of(db, [row.run_id for row in found])
    known = series_by_id(db, [row.series_id for row in found])
    items = []
    for row in found:
        method = editions[row.edition_id].interval_method
        outcomes = _rate_fields(request, row, method, origins[row.run_id], known[row.series_id])
        unseen = outcomes[order.index(last_outcome) + 1 :] if row.id == first else outcomes
        items += [
            schemas.PublishedRate(**one) for one in unseen if outcome in (None, one["outcome"])
        ]
    return page_of(request, items, limit, lambda last: _pinned(selection, last.rate_id))


@router.get("/rates/{rate_id}")
def rate(
    request: Request,
    db: Database,
    rate_id: Annotated[str, Path(description="Such as `17-refusal`.", examples=["1-refusal"])],
) -> schemas.CitableRate:
    """One rate as it was published, with its citations and revisions."""
    cited = cited_rate(db, rate_id)
    figure, version, citation = cited.figure, cited.version, cited.citation(request)
    method = version.edition.interval_method
    outcomes = _rate_fields(request, figure.rates, method, cited.run.origin, cited.series)
    return schemas.CitableRate(
        **outcomes[list(OUTCOMES).index(figure.outcome)],
        sentence=cited.sentence,
        published_at=version.release.published_at,
        release_hash=version.release.hash,
        revised_by=cited.revision.figure.id if cited.revision else None,
        history=[
            schemas.RateVersion(
                rate_id=each.figure.id,
                release=each.release.number,
                basis=each.edition.basis,
                reasons=list(each.reasons),
                count=each.figure.count,
                n=each.figure.n,
                rate=each.figure.value,
            )
            for each in cited.history
        ],
        citations={
            "apa": citation.apa(),
            "bibtex": citation.styled("bib"),
            "ris": citation.styled("ris"),
            "csl_json": citation.styled("json"),
        },
    )


@router.get("/replies")
def replies(
    request: Request,
    db: Database,
    selection: _Selected,
    category: Annotated[str | None, Query(description="One category.")] = None,
    code: Annotated[Code | None, Query(description="The code that counts.")] = None,
    after: After = 0,
    limit: _Few = DEFAULT_LIMIT,
) -> Page[schemas.PublishedReply]:
    """Replies with their exact text, unless it is withheld, run by run."""
    rows = listings.list_replies(
        db,
        selection,
        None if category in ("", ALL) else category,
        code,
        show_improper=site_of(request).show_improper_replies,
        after=after,
        limit=limit + 1,
    )
    items = published(db, rows)
    return page_of(request, items, limit, lambda last: _pinned(selection, last.reply_id))


@router.get("/series")
def series(
    request: Request,
    db: Database,
    model: _Model = None,
    after: Annotated[str, Query(description=_CURSOR)] = "",
    limit: Limit = DEFAULT_LIMIT,
) -> Page[schemas.PublishedSeries]:
    """Each model configuration on each version of a question set."""
    items = [
        schemas.PublishedSeries(
            series_id=one.id,
            model=one.model_id,
            set_id=one.set_id,
            question_set=one.set_name,
            question_set_version=one.set_version,
            private=one.private,
            settings=public_settings(one),
            source=one.source.name,
            **{f"source_{k}": value for k, value in asdict(one.source).items() if k != "name"},
        )
        for one in listings.list_series(db, model or None, after, limit + 1)
    ]
    return page_of(request, items, limit, lambda last: {"after": last.series_id})


def _release(request: Request, added: Additions) -> schemas.PublishedRelease:
    release = added.release
    return schemas.PublishedRelease(
        release=release.number,
        published_at=release.published_at,
        hash=release.hash,
        parser_version=release.parser_version,
        new_runs=added.new_runs,
        revised_runs=added.revised_runs,
        changes=added.changes,
        url=absolute(request, f"/releases/{release.number}"),
    )


@router.get("/releases")
def releases(
    request: Request, db: Database, before: _Before = None, limit: Limit = DEFAULT_LIMIT
) -> Page[schemas.PublishedRelease]:
    """Releases, newest first."""
    found = list_releases(db, (before or 2**31) - 1, limit + 1)
    items = [_release(request, added) for added in found]
    return page_of(request, items, limit, lambda last: {"before": last.release})


@router.get("/releases/{name}")
def release(
    request: Request,
    db: Database,
    name: Annotated[
        str,
        Path(description="A number, `latest`, or a date to look back from.", examples=[LATEST]),
    ],
) -> schemas.ReleaseWithFiles:
    """One release, with the addresses of its files."""
    found = _release(request, list_releases(db, require_release(db, name).number, 1)[0])
    files = {file: f"{found.url}/{file}" for file in dictionary.FILES}
    return schemas.ReleaseWithFiles(**dict(found), files=files)


def _correction(correction: Correction) -> schemas.PublishedCorrection:
    edition = correction.revision.edition
    return schemas.PublishedCorrection(
        correction_id=edition.id,
        release=edition.release,
        published_at=correction.release.published_at,
        model=correction.model.id,
        series_id=edition.series_id,
        run_id=edition.run_id,
        observed_at=edition.observed_at.replace(microsecond=0),
        basis=edition.basis,
        reasons=list(edition.reasons),
        republished=correction.rates,
        moved=[
            schemas.MovedRate(
                rate_id=new.id,
                revises=old.id if old else None,
                facet=new.rates.figures.facet,
                slice=new.rates.figures.slice,
                outcome=new.outcome,
                before=old.value if old else None,
                after=new.value,
            )
            for old, new in correction.moved()
        ],
    )


@router.get("/corrections")
def corrections(
    request: Request, db: Database, model: _Model = None, before: _Before = None, limit: _Few = 20
) -> Page[schemas.PublishedCorrection]:
    """Runs whose rates were published again, newest first, with every rate that moved."""
    items = [_correction(found) for found in corrections_of(db, model, before, limit + 1)]
    return page_of(request, items, limit, lambda last: {"before": last.correction_id})
