"""Publish a release: one at a time, in one transaction, and only what is new."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError

from app.domain.changes import Change
from app.domain.errors import InputError
from app.domain.rates import Edition, Reason, Release
from app.domain.runs import Run, Series
from app.formats.release import manifest
from app.formats.release.meaning import note_entry
from app.pipeline.publish.annotations import annotate_parser, annotate_run
from app.pipeline.publish.changes import baseline_of, find_change
from app.pipeline.publish.coding import PARSER, Parser, code_run, with_key
from app.pipeline.publish.editions import EditionWriter
from app.pipeline.publish.meanings import meaning_of
from app.pipeline.publish.traffic_changes import days_to_test, find_traffic_changes
from app.pipeline.review.correcting import publish_corrected
from app.pipeline.review.reviewing import settle_new_repeats, settle_repeats
from app.store.db.database import Lock, lock
from app.store.published.corrected import stored
from app.store.published.lines import comparable_with
from app.store.record import catalogue, changes, releases, runs, traffic

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Published:
    release: Release
    #: Runs published or revised.
    runs: int
    changes: tuple[Change, ...]


def publish(
    engine: Engine, parser: Parser = PARSER, failed: set[int] | None = None
) -> Published | None:
    """Release every run that is due. None if there was nothing new.

    A run that cannot be coded or rated is logged, stays due, and has its id added to `failed`.
    Those already there are not tried.
    """
    failed = set() if failed is None else failed
    with engine.connect() as connection:
        require_current(connection, parser)
        # Coding is the slow part, so it is done and kept before the lock is taken.
        for run in runs.due_runs(connection):
            if run.id not in failed:
                with _set_aside_on_error(connection, run, failed):
                    code_run(connection, run.id, parser)
            connection.commit()
        lock(connection, Lock.RECORD)
        settle_repeats(connection)
        published = _Draft(connection, parser).publish(failed)
        connection.commit()
    return published


@contextmanager
def _set_aside_on_error(connection: Connection, run: Run, failed: set[int]) -> Iterator[None]:
    try:
        with connection.begin_nested():
            yield
    except OperationalError:
        raise
    except Exception:
        _log.exception("Could not publish run %d; the others go on without it", run.id)
        failed.add(run.id)


def require_current(connection: Connection, parser: Parser) -> None:
    """An older program would revise rates back to its older rules."""
    latest = releases.get_release(connection)
    if latest and parser.is_older_than(latest.parser_version):
        raise InputError(
            f"release {latest.number} used parser version {latest.parser_version}, and this "
            f"program has version {parser.version}; upgrade refusal-observatory"
        )


def _has_new_replies(edition: Edition) -> bool:
    return not edition.reasons or Reason.REPLIES in edition.reasons


class _Draft:
    """The release being written. The caller holds `Lock.RECORD`."""

    def __init__(self, connection: Connection, parser: Parser) -> None:
        require_current(connection, parser)
        self._connection = connection
        self._parser = parser
        self._previous = releases.get_release(connection)
        self._number = self._previous.number + 1 if self._previous else 1
        self._editor = EditionWriter(connection, self._number, parser)
        self._changes: list[Change] = []
        #: Series of traffic with new requests, which are tested once all their days are in.
        self._traffic: dict[str, Series] = {}
        #: The last edition of each day of traffic that revealed a change, under this release.
        self._revealing: dict[int, Edition] = {}

    def publish(self, failed: set[int]) -> Published | None:
        for run in runs.due_runs(self._connection):
            if run.id in failed:
                continue
            entries_before, changes_before = len(self._editor.entries), len(self._changes)
            with _set_aside_on_error(self._connection, run, failed):
                self._add(run, catalogue.get_series(self._connection, run.series_id))
            if run.id in failed:
                del self._editor.entries[entries_before:], self._changes[changes_before:]
        for series in list(self._traffic.values()):
            self._test_traffic(series)
        entries = self._editor.entries
        notes = changes.release_notes(self._connection, self._number)
        described = self._to_describe()
        corrected = publish_corrected(self._connection, self._number, described)
        if not (entries or notes or corrected):
            return None
        # Whole seconds, as published, so that "as of" a release's own time finds that release.
        now = releases.database_time(self._connection).replace(microsecond=0)
        text = manifest.write_manifest(
            self._number,
            now,
            self._previous.hash if self._previous else None,
            entries,
            [manifest.change_entry(change) for change in self._changes],
            [meaning_of(self._connection, edition) for edition in described],
            [note_entry(*noted) for noted in notes.items()],
            [stored(each) for each in corrected],
        )
        release = Release(
            self._number, now, self._parser.version, manifest.release_hash(text), manifest.FORMAT
        )
        releases.add_release(self._connection, release, text)
        return Published(release, len({entry["run"] for entry in entries}), tuple(self._changes))

    def _to_describe(self) -> list[Edition]:
        """Format 1 described no run, so the release that follows it describes them all."""
        upgraded = self._previous is not None and self._previous.format == 1
        found = releases.last_editions(self._connection, None if upgraded else self._number)
        # A day of traffic can show its change in a later release than its rates.
        by_run = {edition.run_id: edition for edition in found} | self._revealing
        return [by_run[run_id] for run_id in sorted(by_run)]

    def _add(self, run: Run, series: Series) -> None:
        connection = self._connection
        settle_new_repeats(connection, run.id, code_run(connection, run.id, self._parser))
        edition = self._editor.update(run, series)
        tested = run.tested
        if series.is_traffic:
            if edition and _has_new_replies(edition):
                self._traffic[series.id], tested = series, False
            runs.mark_published(connection, run.id, tested=tested)
            return
        if edition and not edition.reasons:
            annotate_run(connection, run, series, edition, self._parser)
        elif edition and {Reason.PARSER, Reason.KEY_POINTS} & set(edition.reasons):
            now = releases.database_time(connection)
            annotate_parser(connection, series, edition.parser_version, now)
        # Only new replies are tested, so neither a recode nor a review can raise an alert.
        if edition and edition.complete and not tested and _has_new_replies(edition):
            parser = with_key(connection, self._parser, series.set_name)
            self._recode_baseline(run, series, parser.version)
            if found := find_change(connection, run, series, parser):
                self._changes.append(changes.add_change(connection, edition, *found))
            tested = True
        runs.mark_published(connection, run.id, tested=tested)

    def _test_traffic(self, series: Series) -> None:
        connection = self._connection
        version = with_key(connection, self._parser, series.set_name).version
        due, history = days_to_test(connection, traffic.days_of(connection, series.id))
        if not due:
            return
        for run in history:
            edition = releases.edition_at(connection, run.id)
            if edition and edition.parser_version != version:
                self._add(run, series)
        for run, finding in find_traffic_changes(connection, due, history, version):
            edition = replace(releases.editions_of(connection, run.id)[-1], release=self._number)
            self._revealing[run.id] = edition
            self._changes.append(changes.add_change(connection, edition, finding, None))
        for run in due:
            runs.mark_published(connection, run.id, tested=True)

    def _recode_baseline(self, run: Run, series: Series, version: str) -> None:
        """Revise the baseline, so that a change's "before" is there on the timeline."""
        line = comparable_with(self._connection, series)
        for edition in baseline_of(self._connection, run, line):
            if edition.parser_version != version:
                self._add(runs.get_run(self._connection, edition.run_id), line[edition.series_id])
