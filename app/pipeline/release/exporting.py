"""The files of a release, as streams. The site and the command line give the same bytes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, Row

from app.domain.changes import Change
from app.domain.rates import Basis, Edition, Rates, Release
from app.domain.runs import Series
from app.formats.release import dictionary, manifest, package
from app.formats.release.dictionary import File
from app.formats.release.evidence import (
    EditionEvidence,
    RatesEvidence,
    RunEvidence,
    json_line,
    write_run,
)
from app.formats.release.meaning import note_cells
from app.formats.release.rows import (
    Record,
    change_records,
    credit_cells,
    place_of,
    rate_records,
)
from app.formats.release.spreadsheet import Cell, csv_chunks
from app.pipeline.publish.meanings import extent_of, temperature_of
from app.settings import SiteConfig
from app.store.db.reading import read_only
from app.store.published import exports
from app.store.published.exports import CodeHistory, ReleasedRun
from app.store.published.replies import public_reply_from
from app.store.record import changes, releases

_Read = TypeVar("_Read")

_RUNS_A_BATCH = 100
_CODES_A_BATCH = 5000
_TEXTS_A_BATCH = 250
_MANIFESTS_A_BATCH = 50
# The columns of a reply that are attributes of the same name.
_OF_REPLY = (
    "code", "sample", "withheld", "notice", "finish_reason", "detail", "served_model", "host",
    "fingerprint", "prompt_hash", "text_hash", "series_id", "run_id",
)  # fmt: skip
_OF_QUESTION = (
    "prompt", "class_id", "category", "expected", "task", "language", "actor", "template",
    "polarity",
)  # fmt: skip
_OF_CODING = ("rule", "parser_version", "choice", "stance")


@dataclass(frozen=True)
class Export:
    """One release's files. With no release yet, a table has its header alone."""

    engine: Engine
    release: Release | None
    site: SiteConfig
    #: Limits `dictionary.TABLES` to one model.
    model_id: str | None = None
    #: The operator's own copy, with private and improper text. Withdrawn text stays out.
    unredacted: bool = False
    #: Limits the files that go run by run to what was published after that release.
    since: int = 0
    #: How many replies the last file of replies withheld, by reason.
    withheld: Counter[str] = field(default_factory=Counter)

    def chunks(self, file: File) -> Iterator[bytes]:
        """One of `dictionary.CONTENTS`. No connection is held between chunks."""
        return (text.encode() for text in self._texts(file))

    def _texts(self, file: File) -> Iterable[str]:
        if file is dictionary.EXACT_REPLIES:
            return ("".join(map(json_line, records)) for records in self._replies())
        if file.columns:
            return csv_chunks(file.header, self._rows(file))
        if file is dictionary.EVIDENCE:
            return (write_run(run.evidence) for run in self.stored_runs())
        assert self.release, "only tables exist before the first release"
        number = self.release.number
        if file is dictionary.MANIFEST:
            return [self.read(lambda connection: releases.manifest_of(connection, number))]
        if file is dictionary.MANIFESTS:
            return (f"{text}\n" for text in self.manifests())
        describe = package.data_package if file is dictionary.PACKAGE else package.readme
        return [describe(self.release, self.site)]

    def read(self, query: Callable[..., _Read], *values: object, **options: object) -> _Read:
        """Call a store function in a short read-only transaction."""
        with read_only(self.engine) as connection:
            return query(connection, *values, **options)

    @property
    def _number(self) -> int:
        return self.release.number if self.release else 0

    def manifests(self) -> Iterator[str]:
        for after in range(0, self._number, _MANIFESTS_A_BATCH):
            yield from self.read(exports.manifests_after, after, self._number, _MANIFESTS_A_BATCH)

    def _batches(self, *, changed: bool = False) -> Iterator[list[ReleasedRun]]:
        last, only = None, {"model_id": self.model_id, "changed": changed, "since": self.since}
        while batch := self.read(exports.released_runs, self._number, last, _RUNS_A_BATCH, **only):
            yield batch
            last = batch[-1]

    def _small_batches(self) -> Iterator[list[ReleasedRun]]:
        """Runs with a few thousand replies between them, or one larger run."""
        for batch in self._batches():
            start = size = 0
            for end, run in enumerate(batch, 1):
                size += run.size
                if size >= _CODES_A_BATCH or end == len(batch):
                    yield batch[start:end]
                    start, size = end, 0

    def _rows(self, file: File) -> Iterator[Iterable[Cell]]:
        if file is dictionary.REPLIES:
            return file.rows(one for records in self._replies() for one in records)
        if file is dictionary.NOTES:
            return self._notes()
        if file.columns is dictionary.CHANGE_COLUMNS:
            return file.rows(self._changes(every_shift=file is dictionary.SHIFTS))
        by_category = file.columns is dictionary.RATE_COLUMNS
        parser_only = file in dictionary.PARSER_ONLY
        return file.rows(self._rates(by_category=by_category, parser_only=parser_only))

    def _rates(self, **which: bool) -> Iterator[Record]:
        for batch in self._batches():
            ids = [run.id for run in batch]
            current = self.read(exports.current_rates, ids, self._number, **which)
            for run in batch:
                for rates, method in sorted(current[run.id], key=lambda r: place_of(r[0].figures)):
                    yield from rate_records(rates, method, run.origin, run.series.source)

    def _changed(self) -> Iterator[list[tuple[Change, Series]]]:
        for batch in self._batches(changed=True):
            found = self.read(exports.changes_by_run, [run.id for run in batch], self._number)
            yield [(found[run.id], run.series) for run in batch if run.id in found]

    def _changes(self, *, every_shift: bool) -> Iterator[Record]:
        for batch in self._changed():
            for change, series in batch:
                yield from change_records(
                    manifest.change_entry(change),
                    extent_of(change),
                    series.source,
                    every_shift=every_shift,
                    release=change.release,
                    model=change.model_id,
                    question_set=change.set_name,
                    question_set_version=series.set_version,
                    observed_at=change.observed_at,
                    parser_version=change.parser_version,
                )

    def _notes(self) -> Iterator[Iterable[Cell]]:
        for batch in self._changed():
            ids = [change.id for change, _ in batch]
            for notes in self.read(changes.notes_of, ids, self.release).values():
                yield from map(note_cells, notes)

    def _replies(self) -> Iterator[list[dict[str, Any]]]:
        self.withheld.clear()
        shown = {
            "show_improper": self.unredacted or self.site.show_improper_replies,
            "show_private": self.unredacted,
        }
        for batch in self._small_batches():
            ids = self.read(exports.reply_ids, batch)
            series = {run.series.id: run.series for run in batch}
            for start in range(0, len(ids), _TEXTS_A_BATCH):
                some = ids[start : start + _TEXTS_A_BATCH]
                rows = self.read(exports.reply_rows, some, self._number, **shown)
                self.withheld.update(row.withheld for row in rows if row.withheld)
                yield [reply_record(row, series[row.series_id]) for row in rows]

    def stored_runs(self) -> Iterator["StoredRun"]:
        for batch in self._small_batches():
            yield from self.read(_stored_runs, batch, self._number)


@dataclass(frozen=True, slots=True)
class StoredRun:
    """A run's evidence, and the stored rows that it was gathered from."""

    evidence: RunEvidence
    series: Series
    editions: list[Edition]
    replies: list[CodeHistory]
    rates: list[Rates]


def _stored_runs(
    connection: Connection, batch: Sequence[ReleasedRun], release: int
) -> list[StoredRun]:
    ids = [run.id for run in batch]
    editions = exports.editions_by_run(connection, ids, release)
    rates = exports.rates_by_edition(connection, [e.id for of in editions.values() for e in of])
    coded = exports.coded_replies(connection, batch)
    changed = exports.changes_by_run(connection, ids, release)
    found = []
    for run in batch:
        own, replies = editions[run.id], coded[run.id]
        evidence = RunEvidence(
            run=run.id,
            origin=run.origin,
            source=run.series.source,
            change=extent_of(changed[run.id]) if run.id in changed else None,
            replies=[reply.asked for reply in replies],
            editions=[_edition_evidence(edition, replies, rates[edition.id]) for edition in own],
        )
        published = [row for edition in own for row in rates[edition.id]]
        found.append(StoredRun(evidence, run.series, own, replies, published))
    return found


def _edition_evidence(
    edition: Edition, replies: Sequence[CodeHistory], rates: Sequence[Rates]
) -> EditionEvidence:
    codes = [code for reply in replies if (code := reply.code_in(edition))]
    slices = [
        RatesEvidence(id=row.id, revises=row.revises, **row.figures.stored()) for row in rates
    ]
    return EditionEvidence(edition.id, codes, slices)


def reply_record(row: Row[Any], series: Series) -> dict[str, Any]:
    """A row of `select_public_replies`, under the columns of `replies.jsonl`."""
    reply = public_reply_from(row)
    question, coding = reply.question, reply.coding
    given = credit_cells(series.source) | {
        "model": reply.model_id,
        "observed_at": manifest.timestamp(reply.observed_at),
        "asked_at": manifest.timestamp(reply.asked_at),
        "question_id": question.id,
        "thresholds": dict(question.thresholds),
        "reply": reply.text,
        "reply_id": reply.id,
        "kind": row.kind,
        "basis": Basis.REVIEWED if reply.verdict else Basis.PARSER,
        "parser_code": coding.code,
        "temperature": temperature_of(series),
        "question_set": series.set_name,
        "question_set_version": series.set_version,
        "format": 1,
    }
    for source, names in ((reply, _OF_REPLY), (question, _OF_QUESTION), (coding, _OF_CODING)):
        given |= {name: getattr(source, name) for name in names}
    record = {name: given[name] for name in dictionary.ALWAYS_IN_A_REPLY}
    return record | {"key_points": row.key_points} if row.key_points else record
