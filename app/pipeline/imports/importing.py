"""Import replies that somebody else recorded: all of them or none, and none twice."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import groupby, islice

from sqlalchemy import Connection, Engine

from app.archives.rows import Archive, Row, comparable
from app.domain.counts import Counts
from app.domain.errors import InputError
from app.domain.key_points import KeyPoints
from app.domain.labels import Labels
from app.domain.rates import Basis, Edition
from app.domain.replies import Kind, Reply
from app.domain.runs import Run, Series
from app.pipeline.imports.key_points import attach
from app.pipeline.imports.relabelling import RELABELLED, relabel
from app.pipeline.imports.released import release_of
from app.pipeline.imports.repeats import require_repeats
from app.pipeline.imports.runs import store_runs
from app.pipeline.imports.sets import ImportedSet
from app.pipeline.publish.bulk_coding import code_runs
from app.pipeline.publish.coding import PARSER, Parser
from app.pipeline.publish.editions import Measured, measure
from app.pipeline.publish.publishing import Published, publish, require_current
from app.store.db.database import Lock, lock
from app.store.record import catalogue, imports, releases, runs

_QUESTIONS_A_BATCH = 200
_ROWS_A_REPORT = 200
_MANY_ROWS = 2000


@dataclass(frozen=True, slots=True)
class ImportedRun:
    """A run that an import added or extended, with all of its replies counted."""

    run: Run
    series: Series
    counts: Counts
    #: Questions with an observed reply, of the `run.planned` in its set.
    observed: int
    complete: bool
    outage: bool = False


@dataclass(frozen=True, slots=True)
class Imported:
    rows: int
    #: Rows that no import had stored before.
    added: int
    runs: list[ImportedRun]
    published: Published | None


def import_archive(
    engine: Engine,
    archive: Archive,
    *,
    dry_run: bool = False,
    progress: Callable[[str], None] = lambda _: None,
    parser: Parser = PARSER,
) -> Imported:
    """Load in one transaction, then code and publish. A dry run counts, and keeps nothing."""
    with engine.connect() as connection:
        require_current(connection, parser)
        lock(connection, Lock.RECORD)
        # First, so that new rows join the corrected runs.
        copies = [] if archive.is_log else relabel(connection)
        if copies:
            archive.notes.add(RELABELLED)
        rows, added, run_ids = _load(connection, archive, progress)
        if added >= _MANY_ROWS:
            imports.note_growth(connection)
        if archive.is_log:
            require_repeats(connection, archive.name, run_ids)
        if not dry_run:
            # Coding is slow and needs no lock. If it is cut short, the next release finishes it.
            connection.commit()
        waiting = sorted({*copies, *run_ids})
        progress("Coding")
        for number, _ in enumerate(code_runs(connection, [(n, parser) for n in waiting]), 1):
            progress(f"Coded {number:,} of {len(waiting):,} runs")
            if not dry_run:
                connection.commit()
        if dry_run:
            return Imported(rows, added, _counted(connection, run_ids, parser), None)
        if added >= _MANY_ROWS:
            imports.note_growth(connection)
            connection.commit()
    progress("Publishing")
    published = publish(engine, parser)
    with engine.connect() as connection:
        # A running worker may have published these runs first.
        published = release_of(connection, run_ids) or published
        return Imported(rows, added, _counted(connection, run_ids, parser), published)


def _counted(connection: Connection, run_ids: list[int], parser: Parser) -> list[ImportedRun]:
    found = (_count(connection, runs.get_run(connection, run_id), parser) for run_id in run_ids)
    return sorted(found, key=lambda r: (r.series.set_name, r.series.model_id, r.run.observed_at))


def _count(connection: Connection, run: Run, parser: Parser) -> ImportedRun:
    """From what was published, or else by measuring it."""
    state: Edition | Measured
    if not run.due and (edition := releases.edition_at(connection, run.id, basis=Basis.PARSER)):
        state, tally = edition, releases.tallies_of(connection, [edition.id])[edition.id]
    else:
        state = measure(connection, run, parser)
        tally = state.tally
    series, counts = catalogue.get_series(connection, run.series_id), Counts.total(tally.values())
    return ImportedRun(run, series, counts, state.observed, state.complete, state.outage)


def _load(
    connection: Connection, archive: Archive, progress: Callable[[str], None]
) -> tuple[int, int, list[int]]:
    """Rows read, rows added, and the runs that got them."""
    stage = imports.Stage(connection)
    loader = _Loader(connection, archive, stage)
    for row in archive.rows:
        loader.stage_row(row)
        if stage.rows % _ROWS_A_REPORT == 0:
            progress(f"Reading row {stage.rows:,}")
    if not stage.rows:
        raise InputError(f"{archive.name}: there are no rows to import")
    added = stage.claim_new()
    progress(f"Storing {added:,} rows")
    planned = loader.store_questions()
    return stage.rows, added, store_runs(connection, stage, planned, archive.notes)


class _Loader:
    """Gives each row its set, question and series."""

    def __init__(self, connection: Connection, archive: Archive, stage: imports.Stage) -> None:
        self._connection = connection
        self._archive = archive
        self._stage = stage
        self._sets: dict[str, ImportedSet] = {}
        self._points: dict[str, dict[str, KeyPoints]] = {}
        self._series: dict[tuple[object, ...], Series] = {}
        #: By series id, its id on the set's first version, by which its rows are known for good.
        self._first_ids: dict[str, str] = {}

    def stage_row(self, row: Row) -> None:
        name = row.question.set_name
        if name not in self._sets:
            self._sets[name] = ImportedSet(self._connection, name, self._archive, self._stage)
        found = self._sets[name]
        if points := row.question.key_points:
            self._points.setdefault(name, {})[comparable(row.question.prompt)] = points
        series = self._series_of(found.model_of(row), found.id, row.settings)
        reply = Reply(found.key_of(row.question), 0, row.asked_at, row.reading, body=row.body)
        digest = _digest(self._first_ids[series.id], reply)
        self._stage.add_reply(row.question.place.file, digest, series.id, reply)

    def _series_of(self, model: str, set_id: int, settings: Mapping[str, float | str]) -> Series:
        key = (model, set_id, *settings.items())
        if key not in self._series:
            connection, source = self._connection, self._archive.source
            family, released, lab = self._archive.version_of(model)
            guessed = Labels(lab=lab, family=family, released=released)
            # A log's family is one that the user gave.
            given = family if self._archive.is_log else None
            catalogue.save_model(connection, model, guessed, family=given)
            series = catalogue.save_series(connection, model, set_id, settings, source)
            if series.source != source and (source.credit or source.url or source.licence):
                self._archive.notes.add(
                    "a series keeps the credit, URL and licence of its first import, so those "
                    "given now apply only to new series"
                )
            self._series[key] = series
            self._first_ids[series.id] = catalogue.first_id_of(series)
        return self._series[key]

    def store_questions(self) -> dict[str, int]:
        """Store the new questions. Gives the size of each series' set, by series id."""
        for name, found in self._sets.items():
            for asked in self._archive.listed(name):
                found.add_unasked(asked)
        by_id = {found.id: found for found in self._sets.values()}
        for set_id, batch in self._new_prompts():
            added = (by_id[set_id].question(key, prompt) for _, key, prompt in batch)
            catalogue.add_questions(self._connection, set_id, added)
        for name, points in self._points.items():
            attach(self._connection, name, points)
        sizes = {set_id: catalogue.count_questions(self._connection, set_id) for set_id in by_id}
        return {series.id: sizes[series.set_id] for series in self._series.values()}

    def _new_prompts(self) -> Iterator[tuple[int, list[tuple[int, str, str]]]]:
        for set_id, prompts in groupby(self._stage.prompts(), lambda prompt: prompt[0]):
            while batch := list(islice(prompts, _QUESTIONS_A_BATCH)):
                yield set_id, batch


def _digest(series_id: str, reply: Reply) -> bytes:
    """What makes two rows the same row. Stored digests depend on this recipe: never alter it.

    Whole seconds and `comparable` text, so that a file saved another way is still the same file.
    """
    second = int(reply.asked_at.timestamp())
    parts = [series_id, reply.question_id, second, comparable(reply.reading.text)]
    if reply.reading.kind is Kind.BLOCKED:
        # It has no text to tell it from a request that failed on the same date.
        parts.append("blocked")
    return sha256(json.dumps(parts).encode()).digest()[:16]
