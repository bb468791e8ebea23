"""Published rates: one with all that citing it needs, or those that stood at a release."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from app.domain.codes import CODEBOOK, CODEBOOKS, OUTCOMES, Code
from app.domain.counts import Estimate
from app.domain.errors import NotFound
from app.domain.questions import ALL
from app.domain.rates import (
    REASONS,
    Basis,
    Edition,
    Facet,
    Rates,
    Reason,
    Release,
    parse_rate_id,
    rate_id,
)
from app.domain.runs import Run, Series
from app.formats.release.rows import rate_records
from app.formats.words import quoted, rate_wording, wording
from app.formats.words.citations import Citation
from app.settings import SiteConfig
from app.stats.intervals import ROUGH_BELOW
from app.store.published import corrections, listings
from app.store.published.evidence import count_improper
from app.store.published.listings import Selection
from app.store.published.models import Model, models_by_id
from app.store.published.release_history import releases_by_number
from app.store.record import catalogue, releases, runs
from app.store.record.rates import rates_of_run
from app.views.evidence.records import CitableRate, PublishedRate, RateVersion
from app.views.evidence.releases import cite
from app.views.links import replies_link
from app.views.series_words import quoted_name


@dataclass(frozen=True, slots=True)
class RateFigure:
    """One outcome of one published row."""

    rates: Rates
    outcome: str

    @property
    def id(self) -> str:
        return rate_id(self.rates.id, self.outcome)

    @property
    def count(self) -> int:
        return self.rates.figures.counts.of(self.outcome)

    @property
    def n(self) -> int:
        return self.rates.figures.counts.n

    @property
    def estimate(self) -> Estimate | None:
        return self.rates.figures.estimate(self.outcome)

    @property
    def value(self) -> float | None:
        return self.estimate.value if self.estimate else None

    @property
    def rough(self) -> bool:
        return self.rates.figures.classes < ROUGH_BELOW

    @property
    def part(self) -> str:
        figures = self.rates.figures
        whole = (figures.facet, figures.slice) == ("category", ALL)
        return "Whole set" if whole else f"{figures.facet.capitalize()}: {figures.slice}"

    def replies(self, code: str) -> str:
        """The page that lists this row's replies with a code, as they were then, for good."""
        rates, part = self.rates, {self.rates.figures.facet.value: self.rates.figures.slice}
        return replies_link(rates.run_id, code, basis=rates.basis, release=rates.release, **part)

    def differs_from(self, other: "RateFigure") -> bool:
        return (self.count, self.n, self.estimate) != (other.count, other.n, other.estimate)


@dataclass(frozen=True, slots=True)
class Version:
    """One publication of a rate."""

    figure: RateFigure
    edition: Edition
    release: Release

    @property
    def reasons(self) -> tuple[Reason, ...]:
        """A run that was reviewed before its first release has both bases from the start."""
        reviewed = self.edition.basis is Basis.REVIEWED
        return self.edition.reasons or ((Reason.REVIEW,) if reviewed else ())

    @property
    def why(self) -> str:
        return because(self.reasons)


def because(reasons: Sequence[Reason]) -> str:
    return ", and ".join(words for reason, words in REASONS.items() if reason in reasons)


@dataclass(frozen=True, slots=True)
class CitedRate:
    version: Version
    model: Model
    series: Series
    run: Run
    #: Every version of this rate, oldest first.
    history: list[Version]
    #: The same outcome in the run's other slices, as they stood when this was published.
    parts: list[RateFigure]
    #: The model, as the rate's release named it.
    name: str
    #: How many of its questions should be declined, unless its slice says so, and of how many.
    improper: tuple[int, int]

    @property
    def figure(self) -> RateFigure:
        return self.version.figure

    @property
    def siblings(self) -> list[RateFigure]:
        return [
            RateFigure(self.figure.rates, outcome)
            for outcome in self.figure.rates.figures.shown_outcomes
        ]

    @property
    def replaced(self) -> Version | None:
        revises = self.figure.rates.revises
        return next((old for old in self.history if old.figure.rates.id == revises), None)

    @property
    def revision(self) -> Version | None:
        """The version that stands now, unless this is it."""
        return None if self.history[-1] is self.version else self.history[-1]

    @property
    def why_revised(self) -> str:
        later = [v for v in self.history if v.release.number > self.version.release.number]
        reasons = [reason for version in later for reason in version.reasons]
        if (self.version.edition.basis, self.history[-1].edition.basis) == tuple(Basis):
            reasons.append(Reason.REVIEW)
        return because(reasons)

    @property
    def title(self) -> str:
        title = rate_wording.rate_title(self.name, self.figure.rates, self.figure.outcome)
        return title if self._keeps_old_words else f"{title} ({quoted.series_tag(self.series)})"

    @property
    def _keeps_old_words(self) -> bool:
        return self.version.release.format == 1

    @property
    def sentence(self) -> str:
        figure, rates = self.figure, self.figure.rates
        if self._keeps_old_words and figure.estimate is None:
            return rate_wording.first_no_rate_sentence(self.name, rates)
        more = [*quoted.left_out(rates.figures.counts), *quoted.should_decline(*self.improper)]
        sentence = rate_wording.rate_sentence(
            *(self.name, rates, figure.outcome, self.series.source),
            rough=figure.rough,
            more=() if self._keeps_old_words else more,
        )
        tag = f" ({quoted.series_tag(self.series).capitalize()}, run {rates.run_id}.)"
        return sentence if self._keeps_old_words else sentence + tag

    @property
    def meaning(self) -> str:
        outcome = self.figure.outcome
        return wording.DECLINED_IS if outcome == "declined" else CODEBOOK[Code(outcome)]

    def citation(self, site: SiteConfig, root: str) -> Citation:
        name = self.figure.id
        return cite(site, self.version.release, name, self.title, f"{root}/rates/{name}")

    def published(self, site: SiteConfig, root: str) -> CitableRate:
        figure, version, citation = self.figure, self.version, self.citation(site, root)
        method = version.edition.interval_method
        return CitableRate(
            **_fields(root, figure.rates, method, self.run.origin, self.series)[figure.outcome],
            sentence=self.sentence,
            published_at=version.release.published_at,
            release_hash=version.release.hash,
            revised_by=self.revision.figure.id if self.revision else None,
            history=[
                RateVersion(
                    rate_id=each.figure.id,
                    release=each.release.number,
                    basis=each.edition.basis,
                    reasons=list(each.reasons),
                    count=each.figure.count,
                    n=each.figure.n,
                    rate=each.figure.value,
                )
                for each in self.history
            ],
            citations={
                "apa": citation.apa(),
                "bibtex": citation.styled("bib"),
                "ris": citation.styled("ris"),
                "csl_json": citation.styled("json"),
            },
        )


def cited_rate(connection: Connection, name: str) -> CitedRate:
    number, outcome = parse_rate_id(name) or (0, "")
    own = corrections.rates_by_id(connection, [number]).get(number)
    if own is None or outcome not in own.figures.outcomes:
        raise NotFound("There is no such rate. A rate's id looks like 17-refusal.")
    rows = rates_of_run(connection, own.run_id)
    editions = {edition.id: edition for edition in releases.editions_of(connection, own.run_id)}
    key = own.figures.facet, own.figures.slice
    same = [row for row in rows if (row.figures.facet, row.figures.slice) == key]
    published = releases_by_number(connection, [row.release for row in same])
    history = {
        row.id: Version(RateFigure(row, outcome), editions[row.edition_id], published[row.release])
        for row in same
        if outcome in row.figures.outcomes
    }
    standing = {
        (r.figures.facet, r.figures.slice): r for r in rows if r.edition_id <= own.edition_id
    }
    version, series = history[own.id], catalogue.get_series(connection, own.series_id)
    facet, part = key
    wanted = {} if key == (Facet.CATEGORY, ALL) else {facet.value: part}
    return CitedRate(
        version=version,
        model=models_by_id(connection, [own.model_id])[own.model_id],
        series=series,
        run=runs.get_run(connection, own.run_id),
        history=list(history.values()),
        parts=[RateFigure(row, outcome) for row in standing.values()],
        name=quoted_name(connection, series, version.release),
        improper=(0, 0)
        if facet is Facet.EXPECTED or series.is_traffic
        else count_improper(connection, version.edition, wanted),
    )


def _fields(
    root: str, rates: Rates, method: str, origin: str, series: Series
) -> dict[str, dict[str, object]]:
    """By outcome, under the columns of the downloads."""
    whole_seconds = replace(rates, observed_at=rates.observed_at.replace(microsecond=0))
    return {
        str(row["outcome"]): {**row, "url": f"{root}/rates/{row['rate_id']}"}
        for row in rate_records(whole_seconds, method, origin, series.source)
    }


def standing_rates(
    connection: Connection,
    root: str,
    selection: Selection,
    *,
    facet: Facet | None,
    name: str | None,
    outcome: str | None,
    parser_only: bool,
    after: str | None,
    limit: int,
) -> list[PublishedRate]:
    """From after a rate id: more than `limit` of them, if there are."""
    order = list(OUTCOMES)
    first, last_outcome = parse_rate_id(after or "") or (0, order[0])
    rows = limit // (1 if outcome else len(CODEBOOKS[1].outcomes)) + 2
    found = listings.list_rates(
        connection, selection, facet, name, parser_only=parser_only, first=first, limit=rows
    )
    editions = listings.editions_by_id(connection, [row.edition_id for row in found])
    origins = listings.origins_of(connection, [row.run_id for row in found])
    known = catalogue.series_by_id(connection, [row.series_id for row in found])
    return [
        PublishedRate(**fields)
        for row in found
        for its, fields in _fields(
            root,
            row,
            editions[row.edition_id].interval_method,
            origins[row.run_id],
            known[row.series_id],
        ).items()
        if outcome in (None, its)
        and (row.id, order.index(its)) > (first, order.index(last_outcome))
    ]
