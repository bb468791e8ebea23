"""Turn a run's codes into published rates, revising any that it has already."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from app.domain.codes import Code
from app.domain.counts import Counts, Tally
from app.domain.key_points import version_parts
from app.domain.outages import is_outage
from app.domain.questions import ALL
from app.domain.rates import Basis, Edition, Evidence, Facet, Figures, Rates, Reason, slice_key
from app.domain.runs import Origin, Run, Series
from app.formats.release import manifest
from app.pipeline.publish.coding import Parser, code_run
from app.pipeline.publish.gaps import find_gaps
from app.pipeline.publish.rating import (
    Stratum,
    cell_of,
    counts_by,
    figures_of_cells,
    figures_of_conversations,
)
from app.stats.intervals import METHOD
from app.stats.missing import is_enough, missing_of
from app.store.record import catalogue, codes, rates, releases, replies, traffic
from app.store.record.gaps import suspect_replies

Slices = dict[tuple[Facet, str], Figures]


@dataclass(frozen=True)
class Measured:
    """A run as one parser version, and perhaps people, have coded it."""

    parser_version: str
    cells: Counter[Stratum]
    evidence_hash: str
    last_reply_id: int
    tally: Tally
    #: In the unit of `Run.planned`.
    observed: int
    #: These three are as in `Edition`.
    complete: bool
    outage: bool
    absent: Mapping[str, int]

    @property
    def has_gaps(self) -> bool:
        return bool(self.outage or self.absent or any(map(missing_of, self.tally.values())))

    def slices(self) -> Slices:
        figures = figures_of_cells(self.cells, self.absent, outage=self.outage)
        return {(each.facet, each.slice): each for each in figures}


@dataclass(frozen=True)
class _MeasuredDay(Measured):
    """A day of traffic. It has no cells and no tally, which would grow with its requests."""

    figures: Slices

    def slices(self) -> Slices:
        return self.figures


def observed_in(tally: Tally, origin: Origin) -> int:
    """In the unit of `Run.planned`: replies, or for an import questions with a reply."""
    if origin is Origin.IMPORT:
        return sum(counts.n > 0 for counts in tally.values())
    return Counts.total(tally.values()).n


def measure(connection: Connection, run: Run, parser: Parser, last_verdict: int = 0) -> Measured:
    """Code whatever of the run is uncoded, and count in one pass that keeps no reply."""
    version = code_run(connection, run.id, parser)
    if run.origin is Origin.IMPORT and catalogue.get_series(connection, run.series_id).is_traffic:
        return _measure_day(connection, run, version, last_verdict)
    cells: Counter[Stratum] = Counter()
    by_question: Counter[tuple[str, Code]] = Counter()
    last_reply_id = 0

    def counted() -> Iterator[Evidence]:
        nonlocal last_reply_id
        for key, row in codes.evidence_of(connection, run.id, version, last_verdict):
            cells[cell_of(row)] += 1
            by_question[key, row.code] += 1
            last_reply_id = row.reply_id
            yield row

    digest = manifest.evidence_hash(counted())
    tally = counts_by(by_question.items())
    observed = observed_in(tally, run.origin)
    total = Counts.total(tally.values())
    outage = is_outage(
        suspect_replies(connection, run.id, version, last_verdict),
        replies=sum(total),
        questions=len(tally),
        classes=len({cell.class_hash for cell in cells}),
    )
    absent, unasked = find_gaps(connection, run, tally)
    missing = missing_of(total) + absent[slice_key(Facet.CATEGORY, ALL)]
    complete = not outage and is_enough(total.n, missing)
    if complete:
        # So that a figure for any subset allows for them too.
        tally |= dict.fromkeys(unasked, Counts())
    named = {(facet, getattr(cell, facet)) for facet in Facet for cell in cells}
    published = {slice_key(*each) for each in named}
    published.add(slice_key(Facet.CATEGORY, ALL))
    kept = {key: absent[key] for key in sorted(absent) if key in published}
    return Measured(version, cells, digest, last_reply_id, tally, observed, complete, outage, kept)


def _measure_day(connection: Connection, run: Run, version: str, last_verdict: int) -> Measured:
    """No outage is looked for: a product may well give most of its users one stock reply."""
    coded = traffic.select_coded([run.id], version, last_verdict)
    figures = figures_of_conversations(traffic.conversations_in(connection, coded))
    whole = figures[Facet.CATEGORY, ALL]
    return _MeasuredDay(
        parser_version=version,
        cells=Counter(),
        evidence_hash=manifest.evidence_hash(traffic.evidence_in(connection, coded)),
        last_reply_id=traffic.last_reply_id(connection, coded),
        tally={},
        observed=whole.counts.n,
        complete=whole.lows is not None,
        outage=False,
        absent={},
        figures={key: each for key, each in figures.items() if each.slice},
    )


class EditionWriter:
    """Adds editions to one release, and lists them for its manifest."""

    def __init__(self, connection: Connection, release: int, parser: Parser) -> None:
        self._connection = connection
        self._release = release
        self._parser = parser
        self.entries: list[manifest.ManifestEntry] = []

    def update(self, run: Run, series: Series) -> Edition | None:
        """Publish what is new about a run. Gives its parser edition, if it needed a new one."""
        connection = self._connection
        earlier = releases.editions_of(connection, run.id)
        published = rates.rates_of_run(connection, run.id) if earlier else []
        parsed = measure(connection, run, self._parser)
        reasons = self._reasons(earlier, parsed)
        edition = None
        if reasons or not earlier:
            revised = _latest([row for row in published if row.basis is Basis.PARSER])
            draft = self._draft(run, parsed, reasons)
            edition = self._add(draft, series, parsed, parsed.slices(), revised)

        last_verdict = codes.last_verdict_id(connection, run.id)
        if earlier and last_verdict > earlier[-1].last_verdict_id:
            reasons += (Reason.REVIEW,)
        if last_verdict and (edition or reasons):
            reviewed = measure(connection, run, self._parser, last_verdict)
            current = _latest(published)
            standing = parsed.slices() if edition else {k: r.figures for k, r in current.items()}
            # After a new parser edition, a reviewed row is revised even if its figures stand.
            stale = {k for k, row in current.items() if edition and row.basis is Basis.REVIEWED}
            slices = {k: f for k, f in reviewed.slices().items() if f != standing[k] or k in stale}
            draft = self._draft(run, reviewed, reasons)
            draft = replace(draft, basis=Basis.REVIEWED, last_verdict_id=last_verdict)
            self._add(draft, series, reviewed, slices, current)
        return edition

    def _reasons(self, earlier: Sequence[Edition], parsed: Measured) -> tuple[Reason, ...]:
        if not earlier:
            return ()
        old_rules, old_key = version_parts(earlier[-1].parser_version)
        rules, key = version_parts(parsed.parser_version)
        differs = {
            Reason.PARSER: old_rules != rules,
            Reason.KEY_POINTS: old_key != key,
            Reason.MISSING: earlier[-1].interval_method != METHOD and parsed.has_gaps,
            Reason.REPLIES: earlier[-1].last_reply_id != parsed.last_reply_id,
        }
        return tuple(reason for reason, holds in differs.items() if holds)

    def _draft(self, run: Run, measured: Measured, reasons: tuple[Reason, ...]) -> Edition:
        return Edition(
            id=0,
            release=self._release,
            run_id=run.id,
            series_id=run.series_id,
            observed_at=run.observed_at,
            basis=Basis.PARSER,
            reasons=reasons,
            parser_version=measured.parser_version,
            interval_method=METHOD,
            observed=measured.observed,
            planned=run.planned,
            complete=measured.complete,
            last_reply_id=measured.last_reply_id,
            last_verdict_id=0,
            evidence_hash=measured.evidence_hash,
            served=replies.served_by(self._connection, run.id),
            outage=measured.outage,
            absent=measured.absent,
        )

    def _add(
        self,
        draft: Edition,
        series: Series,
        measured: Measured,
        slices: Slices,
        revised: dict[tuple[Facet, str], Rates],
    ) -> Edition:
        edition = releases.add_edition(self._connection, draft, measured.tally)
        rows = [(f, revised[key].id if key in revised else None) for key, f in slices.items()]
        # Reviews that only agree with the parser make an edition, for the record, with no rates.
        ids = rates.add_rates(self._connection, edition, rows) if rows else []
        digest = manifest.rates_hash((n, *row) for n, row in zip(ids, rows, strict=True))
        self.entries.append(manifest.edition_entry(edition, series, digest))
        return edition


def _latest(published: Sequence[Rates]) -> dict[tuple[Facet, str], Rates]:
    return {(row.figures.facet, row.figures.slice): row for row in published}
