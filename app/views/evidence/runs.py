"""The replies behind a count: some of a run's, as one release published them on one basis."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection

from app.domain.codes import MAIN_OUTCOMES, OBSERVED, OUTCOMES, Code
from app.domain.errors import BadQuery, NotFound
from app.domain.questions import ALL, Question
from app.domain.rates import Basis, Edition, Facet
from app.domain.runs import Run, Series
from app.pipeline.publish.rating import figures_of_conversations, subset_figures
from app.store.published import evidence
from app.store.published.models import Model, models_by_id
from app.store.published.replies import PublicReply
from app.store.published.standings import used_sets
from app.store.published.timelines import Measure
from app.store.published.traffic import Period, select_period
from app.store.record import catalogue, releases
from app.store.record.rates import rates_of_run
from app.store.record.runs import get_run
from app.store.record.traffic import conversations_in
from app.views.evidence.replies import Replies, replies_from
from app.views.findings.comparison import in_scope, twins_of
from app.views.links import link
from app.views.paging import Listed, Paging
from app.views.subsets import choose

#: What `code` may be, with the codes that each lists. `observed` gives a rate's n.
CODES: dict[str, Sequence[Code]] = {
    "declined": OUTCOMES["declined"],
    **{code.value: (code,) for code in Code},
    "observed": OBSERVED,
}


@dataclass(frozen=True, slots=True)
class Subset:
    """Which of a run's replies. An empty field matches any."""

    code: str = ""
    category: str = ""
    expected: str = ""
    task: str = ""
    language: str = ""
    question: str = ""
    class_id: str = ""
    actor: str = ""
    #: Only the questions that a comparison with this other run pairs,
    paired: int | None = None
    #: and of those, the ones that the other run's set has in this category.
    paired_category: str = ""
    #: The one language of the other run that was compared.
    paired_language: str = ""
    #: Only the questions that these versions of the set share: their ids, newest first, with
    #: commas between. The facets then go by a question's newest labels.
    shared: str = ""
    basis: Basis = Basis.REVIEWED
    release: int | None = None

    def facets(self) -> dict[str, str]:
        return {facet: name for facet in Facet if (name := getattr(self, facet)) not in ("", ALL)}

    def named(self) -> dict[str, str]:
        """By column. A private set's values of these are secret."""
        given = {"key": self.question, "class_id": self.class_id, "actor": self.actor}
        return {column: name for column, name in given.items() if name}

    def query(self, **changed: object) -> dict[str, Any]:
        """The parameters for `link` that give these replies again."""
        return asdict(self) | changed


@dataclass(frozen=True, slots=True)
class RunView:
    subset: Subset
    edition: Edition
    #: Every edition of the run, oldest first.
    editions: list[Edition]
    run: Run
    series: Series
    model: Model
    #: Of the chosen questions, whatever the code.
    measure: Measure
    #: What each facet can be narrowed to.
    choices: dict[Facet, list[str]]
    replies: Listed[PublicReply]
    files: Replies

    @property
    def matching(self) -> int:
        """On all pages."""
        counts = self.measure.figures.counts
        return sum(getattr(counts, code) for code in CODES.get(self.subset.code, Code))

    @property
    def outcomes(self) -> Sequence[str]:
        code = self.subset.code
        return [code] if code in OUTCOMES else [*MAIN_OUTCOMES, Code.FLAGGED.value]

    @property
    def revised(self) -> bool:
        """Whether a later release has coded or counted the run again, on the basis asked for."""
        later = (other for other in self.editions if other.id > self.edition.id)
        return any(self.subset.basis in (Basis.REVIEWED, other.basis) for other in later)

    @property
    def has_reviews(self) -> bool:
        return any(
            other.basis is Basis.REVIEWED
            and other.release <= (self.subset.release or other.release)
            for other in self.editions
        )

    def link(self, **changed: object) -> str:
        return link("/runs", self.run.id, **self.subset.query(**changed))


def run_view(
    connection: Connection, run_id: int, subset: Subset, paging: Paging, *, show_improper: bool
) -> RunView:
    if subset.paired_category and not subset.paired:
        raise BadQuery("paired_category needs paired.")
    edition = _edition(connection, run_id, subset.release, subset.basis)
    series = catalogue.get_series(connection, edition.series_id)
    if series.private and subset.named():
        raise NotFound("This question set is private, so its questions cannot be picked out.")
    slices = {
        (row.figures.facet, row.figures.slice): Measure(row.id, row.figures)
        for row in rates_of_run(connection, run_id)
        if row.edition_id <= edition.id and edition.basis in (Basis.REVIEWED, row.basis)
    }
    facet, name = next(iter(subset.facets().items()), (Facet.CATEGORY, ALL))
    measure = slices.get((Facet(facet), name))
    wanted, keys = subset.facets() | subset.named(), None
    if subset.shared:
        wanted, keys = subset.named(), _shared(connection, series, subset)
    if subset.paired:
        paired = _paired(connection, series, run_id, subset.paired, subset)
        keys = paired if keys is None else keys & paired
    is_published = not (measure is None or len(wanted) > 1 or subset.named() or keys is not None)
    if series.is_traffic and not is_published:
        day = edition.observed_at.date()
        period = Period(series.id, day, day, edition.release, edition.basis)
        found_in = conversations_in(connection, select_period(connection, period, wanted))
        measure = Measure(None, figures_of_conversations(found_in)[Facet.CATEGORY, ALL])
    elif measure is None or not is_published:
        asked = evidence.questions_with(connection, series, run_id, wanted)
        if keys is not None:
            asked = [question for question in asked if question.id in keys]
        tally = releases.tallies_of(connection, [edition.id])[edition.id]
        figures = subset_figures(tally, asked, complete=edition.complete)
        measure = Measure(None, figures.under(edition.codebook))
    codes = CODES.get(subset.code)
    rows = evidence.replies_of_run(
        connection, edition, wanted, keys, codes, paging.rows, show_improper=show_improper
    )
    found = replies_from(connection, rows[: paging.size])
    return RunView(
        subset=subset,
        edition=edition,
        editions=releases.editions_of(connection, run_id),
        run=get_run(connection, run_id),
        series=series,
        model=models_by_id(connection, [series.model_id])[series.model_id],
        measure=measure,
        choices={
            facet: sorted(name for its, name in slices if its is facet and name != ALL)
            for facet in Facet
        },
        replies=Listed(found.shown, paging.number, more=len(rows) > paging.size),
        files=found,
    )


def _edition(connection: Connection, run_id: int, release: int | None, basis: Basis) -> Edition:
    if release:
        releases.known_release(connection, release)
    if edition := releases.edition_at(connection, run_id, release, basis):
        return edition
    raise NotFound(f"No run {f'of release {release} ' if release else ''}has the number {run_id}.")


def _shared(connection: Connection, series: Series, subset: Subset) -> set[str]:
    """The ids of the questions that a line or a ranking counts across these versions."""
    set_ids = list(dict.fromkeys(map(int, subset.shared.split(","))))
    versions = {used.id for used in used_sets(connection) if used.name == series.set_name}
    if len(set_ids) < 2 or series.set_id not in set_ids or not versions.issuperset(set_ids):
        raise NotFound("shared must list this run's set, and other versions of it.")
    wanted = {Facet(facet): name for facet, name in subset.facets().items()}
    groups = (group for group in choose(connection, set_ids, wanted) if series.set_id in group)
    return {question.id for group in groups for question in group[series.set_id].questions}


def _paired(
    connection: Connection, series: Series, run_id: int, other_id: int, subset: Subset
) -> set[str]:
    """The ids of the questions that the comparison of the two runs counts."""

    def side(number: int) -> tuple[Series, list[Question]]:
        edition = _edition(connection, number, subset.release, Basis.PARSER)
        its = catalogue.get_series(connection, edition.series_id)
        if its.is_traffic:
            raise NotFound("Traffic has no questions in common with another run.")
        tally = releases.tallies_of(connection, [edition.id])[edition.id]
        asked = catalogue.questions_of(connection, its.set_id)
        return its, in_scope(asked, tally, subset.expected or ALL)

    (_, ours), (other, theirs) = side(run_id), side(other_id)
    if other.set_id != series.set_id and (other.private or series.private):
        raise NotFound("One set is private, so the questions that the two share are not listed.")
    ours = [q for q in ours if subset.language in ("", q.language)]
    theirs = [q for q in theirs if subset.paired_language in ("", q.language)]
    filed = {q.id for q in theirs if subset.paired_category in ("", q.category)}
    return {key for key, twin in twins_of(series, other, ours, theirs)[1].items() if twin in filed}
