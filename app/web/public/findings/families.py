"""The versions of a family: as a page, files and JSON."""

from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from app.domain.counts import Estimate
from app.domain.questions import ALL
from app.stats.rates import Rate
from app.store.published.complete_runs import family_names
from app.store.published.standings import UsedSet
from app.views.findings.comparison import ComparedRun
from app.views.findings.family import Family, RatedVersion, family_of, family_takeaway
from app.views.findings.takeaway import Takeaway
from app.web.context import Database
from app.web.drawing import Charts
from app.web.public.findings.takeaways import AsCited, add_takeaways
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Comparisons and measures"])


@dataclass(frozen=True, slots=True)
class FamilySet:
    id: int
    name: str
    version: str
    #: How many of the family's models were asked it.
    series: int


class FamilyVersion(BaseModel):
    run: ComparedRun
    variant: str
    declined: Rate
    refusal: Rate
    deflection: Rate
    flagged: Rate
    difference: Estimate | None = Field(
        description="In `declined`, paired, from the mean of the versions of the release date "
        "before. Null if its own date is unknown or the first, or if the parsers differ."
    )

    @classmethod
    def of(cls, version: RatedVersion) -> Self:
        row = version.rated.row
        return cls(
            run=ComparedRun.of(row.series, row.model, row.point),
            variant=version.variant,
            declined=version.rate("declined"),
            refusal=version.rate("refusal"),
            deflection=version.rate("deflection"),
            flagged=version.rate("flagged"),
            difference=version.step.paired.difference if version.step else None,
        )


class FamilyVersions(BaseModel):
    name: str
    question_set: FamilySet
    sets: list[FamilySet]
    expected: str
    sentence: str
    versions: list[FamilyVersion] = Field(
        description="By release date, and then those with none by id. At most the last 40."
    )


def _family(db: Database, vintage: AsCited, name: str, set: str = "", topic: str = "") -> Family:
    return family_of(db, vintage, name, set, topic)


Found = Annotated[Family, Depends(_family)]
_PATHS = ["/families/{name:path}", "/sets/{set}/families/{name:path}"]


def _takeaway(found: Found) -> Takeaway:
    return family_takeaway(found)


def family_page(request: Request, charts: Charts, found: Found) -> HTMLResponse:
    takeaway = family_takeaway(found)
    figure = charts.figure_of(takeaway.picture)
    return render(request, "findings/family.html", family=found, takeaway=takeaway, figure=figure)


add_takeaways(router, _PATHS, _takeaway, page=family_page, table_at="/family.csv")


@api.get("/families")
def families(db: Database) -> list[str]:
    """The names of the model families."""
    return family_names(db)


@api.get("/families/{name:path}")
def family(found: Found) -> FamilyVersions:
    """A family's versions on one question set, by release date. This is not change over time.

    `set` is a question set's id or name, and `topic` one of its categories.
    """
    sizes = {used.name: size for used, size in found.sets}

    def described(used: UsedSet) -> FamilySet:
        return FamilySet(used.id, used.name, used.version, sizes[used.name])

    return FamilyVersions(
        name=found.name,
        question_set=described(found.subject.question_set),
        sets=[described(used) for used, _ in found.sets],
        expected=found.subject.expected or ALL,
        sentence=family_takeaway(found).sentence,
        versions=[*map(FamilyVersion.of, found.versions)],
    )
