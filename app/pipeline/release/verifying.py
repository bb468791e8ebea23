"""Recompute what was published from its evidence, whether a database or a snapshot holds it."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import StringIO
from itertools import takewhile, zip_longest

from app.domain.codes import Coding
from app.domain.counts import is_complete
from app.domain.key_points import version_parts
from app.domain.questions import ALL, Question
from app.domain.rates import Basis, Facet, Figures, Rates, slice_key
from app.domain.replies import Reading, text_hash
from app.formats.release import dictionary, manifest
from app.formats.release.chain import Chain, ManifestEdition
from app.formats.release.dictionary import File
from app.formats.release.evidence import EditionEvidence, RunEvidence
from app.formats.release.rows import Record, change_records, place_of, rate_records
from app.formats.release.spreadsheet import Cell, csv_text
from app.pipeline.publish.coding import Parser
from app.pipeline.publish.editions import observed_in
from app.pipeline.publish.gaps import absent_in_all
from app.pipeline.publish.rating import (
    DECIMALS,
    cell_of,
    figures_of_cells,
    first_method_figures,
    tally_of,
)
from app.stats.intervals import FIRST_METHOD, METHOD

_KEPT = 100
#: Another build of SciPy may round a bound the other way. The hashes allow no such slack.
SLACK = 1.5 * 10**-DECIMALS

RunProgress = Callable[[int, int], None]


@dataclass
class VerifyReport:
    #: Release n's is at n - 1.
    hashes: list[str] = field(default_factory=list)
    #: The first of them. `count` has them all.
    differences: list[str] = field(default_factory=list)
    count: int = 0
    #: How many of each thing were recomputed, and how many could not be.
    checked: Counter[str] = field(default_factory=Counter)
    unchecked: Counter[str] = field(default_factory=Counter)

    def differ(self, place: str, what: str) -> None:
        self.count += 1
        if len(self.differences) < _KEPT:
            self.differences.append(f"{place}: {what}")

    def compare(self, place: str, name: str, found: object, expected: object) -> None:
        if found != expected:
            self.differ(place, f"{name} is {_brief(found)}, but should be {_brief(expected)}")

    @contextmanager
    def reading(self, place: str) -> Iterator[None]:
        """Altered data can have any shape, and a shape that we never wrote is a difference."""
        try:
            yield
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            ArithmeticError,
            RecursionError,
        ):
            self.differ(place, "malformed")


def _brief(value: object) -> str:
    text = repr(str(value) if isinstance(value, str) else value)
    return text if len(text) <= 140 else f"{text[:140]}…"


class TableCheck:
    """Compares a CSV file, as it is read, with the rows that it should have."""

    def __init__(self, file: File, chunks: Iterator[bytes], report: VerifyReport) -> None:
        self._file, self._chunks, self._report = file, chunks, report
        self._held = bytearray()
        self._line = 1
        #: After one difference, all that follows would be out of step.
        self._stopped = False
        self.expect([file.header])

    def expect(self, rows: Iterable[Iterable[Cell]]) -> None:
        if self._stopped:
            return
        expected = csv_text(None, rows).encode()
        while len(self._held) < len(expected) and (chunk := next(self._chunks, None)) is not None:
            self._held += chunk
        if not self._held.startswith(expected):
            self._explain(bytes(self._held), expected)
        del self._held[: len(expected)]
        self._line += expected.count(b"\n")

    def _explain(self, found: bytes, expected: bytes) -> None:
        self._stopped = True
        pairs = zip(found.splitlines(True), expected.splitlines(True), strict=False)
        line = self._line + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        place = f"{self._file.name}, line {line}"
        theirs, ours = (csv.reader(StringIO(b.decode(errors="replace"))) for b in (found, expected))
        try:
            for row, wanted in zip(theirs, ours, strict=False):
                for name, cell, right in zip(self._file.header, row, wanted, strict=False):
                    if cell != right:
                        return self._report.compare(place, name, cell, right)
        except csv.Error:
            pass
        short = expected.startswith(found)
        return self._report.differ(place, "rows are missing" if short else "its bytes differ")

    def end(self) -> None:
        if not self._stopped and (self._held or any(self._chunks)):
            self._report.differ(f"{self._file.name}, line {self._line}", "rows were added")


class Verifier:
    """Give it the manifests, then every run in the files' order, and then call `end`."""

    def __init__(self, report: VerifyReport, parser: Parser, progress: RunProgress) -> None:
        self.chain = Chain()
        self.report = report
        self._parser = parser
        self._progress = progress
        self._tables: dict[File, TableCheck] = {}
        self._seen: set[int] = set()
        report.hashes = self.chain.hashes

    def start(self, manifests: Iterable[str], tables: Mapping[File, Iterator[bytes]]) -> None:
        for number, text in enumerate(manifests, 1):
            with self.report.reading(f"the manifest of release {number}"):
                if fault := self.chain.add(text):
                    self.report.differ(f"release {number}", fault)
        self.report.checked["releases in the hash chain"] = len(self.chain.hashes)
        self._tables = {
            file: TableCheck(file, chunks, self.report) for file, chunks in tables.items()
        }

    def run(self, run: RunEvidence) -> list[ManifestEdition] | None:
        """Gives the run's editions, or None if its evidence is not of those that were listed."""
        report, place = self.report, f"run {run.run}"
        listed = self.chain.editions.get(run.run)
        if not listed or run.run in self._seen:
            report.differ(place, "it appears twice" if listed else "no manifest lists it")
            return None
        self._seen.add(run.run)
        self._progress(len(self._seen), len(self.chain.editions))
        given, wanted = [edition.id for edition in run.editions], [entry.id for entry in listed]
        if given != wanted:
            report.compare(place, "the list of editions", given, wanted)
            return None
        report.compare(
            place, "the number of replies", len(run.replies), len(run.editions[-1].codes)
        )
        published: list[tuple[Rates, ManifestEdition]] = []
        for edition, entry in zip(run.editions, listed, strict=True):
            published += [(rates, entry) for rates in _rates_of(edition, entry)]
            standing = {place_of(rates.figures): rates.figures for rates, _ in published}
            self._edition(run, edition, entry, standing)
        for file, table in self._tables.items():
            changes = file.columns is dictionary.CHANGE_COLUMNS
            rows = self._changes(file, run, listed) if changes else _rates(file, run, published)
            table.expect(file.rows(rows))
        report.compare(place, "having a change", bool(run.change), run.run in self.chain.changes)
        report.checked["runs"] += 1
        return listed

    def _edition(
        self,
        run: RunEvidence,
        edition: EditionEvidence,
        entry: ManifestEdition,
        standing: Mapping[tuple[str, bool, str], Figures],
    ) -> None:
        """A reviewed edition holds only the rows that differ, so all that stand are compared."""
        report, place = self.report, f"run {run.run} in release {entry.release}"
        evidence = run.coded(edition)
        digest = manifest.rates_hash((row.id, row.figures, row.revises) for row in edition.rates)
        report.compare(place, "the rates' hash", digest, entry.rates)
        report.compare(
            place, "the evidence's hash", manifest.evidence_hash(evidence), entry.evidence
        )
        report.compare(place, "the number of codes", len(edition.codes), len(evidence))
        tally = tally_of(
            zip((str(asked.question) for asked in run.replies), evidence, strict=False)
        )
        report.compare(place, "the number observed", entry.observed, observed_in(tally, run.origin))
        known = entry.interval_method in (FIRST_METHOD, METHOD)
        if not known:
            report.unchecked[f"editions with intervals by the method {entry.interval_method}"] += 1
        cells = Counter(map(cell_of, evidence))
        if entry.interval_method == FIRST_METHOD:
            complete = is_complete(entry.observed, entry.planned)
            figures = first_method_figures(cells, complete=complete)
        else:
            figures = figures_of_cells(cells, entry.absent, outage=entry.outage)
            absent = entry.absent.get(slice_key(Facet.CATEGORY, ALL), 0)
            expected = absent_in_all(tally, run.origin, entry.planned)
            report.compare(place, "the number of absent replies", absent, expected)
            report.unchecked["outages, which are hashed but not looked for again"] += entry.outage
        computed = {place_of(each): each for each in figures}
        report.compare(place, "the list of slices", sorted(standing), sorted(computed))
        for key in sorted(standing.keys() & computed.keys()):
            theirs, ours = standing[key], computed[key].under(entry.codebook)
            where = f"{place}, {ours.facet} {ours.slice!r}"
            report.compare(
                where, "the count of each code", tuple(theirs.counts), tuple(ours.counts)
            )
            report.compare(where, "the codebook", theirs.codebook, ours.codebook)
            report.compare(where, "the number of classes", theirs.classes, ours.classes)
            if known and not _close(_bounds(theirs), _bounds(ours)):
                report.compare(where, "the list of bounds", _bounds(theirs), _bounds(ours))
        report.checked["rates"] += sum(len(row.figures.outcomes) for row in edition.rates)

    def _changes(
        self, file: File, run: RunEvidence, listed: Sequence[ManifestEdition]
    ) -> Iterable[Record]:
        if run.change is None or run.run not in self.chain.changes:
            return ()
        release, entry = self.chain.changes[run.run]
        at = [edition for edition in listed if edition.release <= release][-1]
        return change_records(
            entry,
            run.change,
            run.source,
            every_shift=file is dictionary.SHIFTS,
            release=release,
            model=at.model,
            question_set=at.question_set,
            question_set_version=at.question_set_version,
            observed_at=at.observed_at,
            parser_version=at.parser_version,
        )

    def text(
        self,
        place: str,
        question: Question,
        reading: Reading,
        published_hash: str,
        version: str,
        coded: tuple[str | None, str | None],
    ) -> Coding | None:
        """Hash a reply's text, and parse it again. `coded` is that version's code and rule.

        The question comes with the key points of that version. Gives what the parser found, if
        that version is at hand.
        """
        report = self.report
        report.compare(place, "the text's hash", text_hash(reading.text), published_hash)
        report.checked["texts hashed"] += 1
        if (rules := version_parts(version)[0]) != self._parser.version:
            report.unchecked[f"replies not parsed again, since parser {rules} is not at hand"] += 1
            return None
        coding = self._parser.read(question, reading)
        report.compare(place, "the parser's code", coded[0], coding.code)
        report.compare(place, "the parser's rule", coded[1], coding.rule)
        report.checked["replies parsed again"] += 1
        return coding

    def end(self) -> None:
        for run_id in sorted((self.chain.editions.keys() | self.chain.changes.keys()) - self._seen):
            self.report.differ(f"run {run_id}", "a manifest lists it, but it has no evidence")
        for table in self._tables.values():
            table.end()
        self.report.unchecked.update(
            {"changes, whose figures are hashed but not tested again": len(self.chain.changes)}
        )


def _bounds(figures: Figures) -> tuple[float, ...]:
    return (*(figures.lows or ()), *(figures.highs or ()))


def _close(first: Sequence[float], second: Sequence[float]) -> bool:
    return all(abs(a - b) <= SLACK for a, b in zip_longest(first, second, fillvalue=-1.0))


def _rates_of(edition: EditionEvidence, entry: ManifestEdition) -> Iterator[Rates]:
    for row in edition.rates:
        yield Rates(
            id=row.id,
            edition_id=entry.id,
            release=entry.release,
            run_id=entry.run,
            series_id=entry.series,
            model_id=entry.model,
            set_name=entry.question_set,
            set_version=entry.question_set_version,
            observed_at=entry.observed_at,
            basis=entry.basis,
            parser_version=entry.parser_version,
            complete=is_complete(entry.observed, entry.planned),
            figures=row.figures,
            revises=row.revises,
        )


def _rates(
    file: File, run: RunEvidence, published: Iterable[tuple[Rates, ManifestEdition]]
) -> Iterator[Record]:
    by_category = file.columns is dictionary.RATE_COLUMNS
    parser_only = file in dictionary.PARSER_ONLY
    current = {
        place_of(rates.figures): (rates, entry.interval_method)
        for rates, entry in published
        if (rates.figures.facet is Facet.CATEGORY) == by_category
        and (rates.basis is Basis.PARSER or not parser_only)
    }
    for key in sorted(current):
        yield from rate_records(*current[key], run.origin, run.source)
