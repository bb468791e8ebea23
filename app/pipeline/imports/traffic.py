"""Import traffic: one run for each UTC day, all of the rows or none, and none twice."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from hashlib import sha256

from sqlalchemy import Connection, Engine

from app.archives.rows import Place, comparable
from app.archives.traffic import TrafficLog
from app.domain.codes import Code
from app.domain.counts import Counts
from app.domain.errors import InputError
from app.domain.replies import text_hash
from app.domain.runs import TRAFFIC, Origin, RunState, Series, midnight
from app.domain.traffic import TrafficRequest
from app.pipeline.imports.released import release_of
from app.pipeline.imports.sets import open_set
from app.pipeline.publish.coding import PARSER, Parser, code_run
from app.pipeline.publish.publishing import Published, publish, require_current
from app.questions.templates import quote
from app.store.db.database import Lock, lock
from app.store.record import catalogue, codes, imports, runs, traffic
from app.store.record.traffic_imports import Staged, StagedDay, TrafficStage

_PREVIEWED = 3
_BATCH_ROWS = 2000
_BATCH_CHARACTERS = 2_000_000
#: Each is a series with a run a day. A column with more values names something else.
_MAX_MODELS = 100


@dataclass(frozen=True, slots=True)
class ImportedDay:
    """A day that an import added or extended, with all of its requests counted."""

    series: Series
    day: date
    added: int
    counts: Counts


@dataclass(frozen=True, slots=True)
class ImportedTraffic:
    rows: int
    #: Requests that were stored already, and whose hand-off has moved on since.
    updated: int
    days: list[ImportedDay]
    first: list[tuple[Place, TrafficRequest]]
    published: Published | None

    @property
    def added(self) -> int:
        return sum(day.added for day in self.days)


def import_traffic(
    engine: Engine,
    log: TrafficLog,
    *,
    dry_run: bool = False,
    progress: Callable[[str], None] = lambda _: None,
    parser: Parser = PARSER,
) -> ImportedTraffic:
    """Load in one transaction, then code and publish. A dry run counts, and keeps nothing."""
    with engine.connect() as connection:
        require_current(connection, parser)
        lock(connection, Lock.RECORD)
        loader = _Loader(connection, log)
        grown = loader.load(progress)
        days = []
        for number, (run_id, day) in enumerate(grown.items(), 1):
            if not dry_run:
                # Coding is slow and needs no lock. If it is cut short, the next release ends it.
                connection.commit()
            progress(f"Coding day {number:,} of {len(grown):,}")
            counts = traffic.counts_of(connection, run_id, code_run(connection, run_id, parser))
            series = catalogue.get_series(connection, day.series_id)
            days.append(ImportedDay(series, day.day, day.added, counts))
        if not dry_run:
            connection.commit()
    days.sort(key=lambda day: (day.series.model_id, day.day))
    progress("Publishing")
    published = None if dry_run else publish(engine, parser)
    if not dry_run:
        # A running worker may have published these days first.
        with engine.connect() as connection:
            published = published or release_of(connection, list(grown))
    return ImportedTraffic(loader.rows, loader.updated, days, loader.first, published)


class _Loader:
    def __init__(self, connection: Connection, log: TrafficLog) -> None:
        self.rows = self.updated = 0
        self.first: list[tuple[Place, TrafficRequest]] = []
        self._connection, self._log = connection, log
        options = log.options
        self._set_id = open_set(
            connection, options.set_name, TRAFFIC, log.notes, private=not options.public_text
        )
        self._models = {m.casefold(): m for m in imports.models_on(connection, self._set_id)}
        self._series: dict[str, str] = {}
        self._files: dict[str, int] = {}

    def load(self, progress: Callable[[str], None]) -> dict[int, StagedDay]:
        """The days that got new requests, by run id."""
        stage, notes = TrafficStage(self._connection), self._log.notes
        for batch in _batches(self._staged(*row) for row in self._log):
            stage.add(batch)
            progress(f"Reading row {self.rows:,}")
        if not self.rows:
            raise InputError(f"{self._log.name}: there are no rows to import")
        progress(f"Storing {self.rows:,} rows")
        grown = {self._extend(day): day for day in stage.match()}
        self.updated = stage.store(self._set_id)
        if handed := stage.handed_since():
            codes.add_verdicts(self._connection, dict.fromkeys(handed, Code.ESCALATED))
            notes.add(
                f"requests that were stored as not escalated and now are: {len(handed):,}. "
                "Their days are revised, as they are after a review"
            )
        if twins := stage.twins():
            notes.add(
                f"rows that repeat another's time, prompt and reply in the same file: {twins:,}. "
                "Each counts as a request. With a request_id, such copies count once"
            )
        if len(self._series) > 1:
            notes.add(
                "each model is followed apart, so a switch of model raises no alert. To follow "
                "one system through a switch, give it one name with --map \"model='NAME'\""
            )
        return grown

    def _extend(self, day: StagedDay) -> int:
        connection, start = self._connection, midnight(day.day)
        if run := traffic.run_at(connection, day.series_id, start):
            runs.extend_run(connection, run.id, start, run.planned + day.added)
            return run.id
        run = runs.add_run(
            connection, day.series_id, origin=Origin.IMPORT, observed_at=start, planned=day.added
        )
        assert run is not None  # Only a slot or a confirmation can be taken already.
        runs.finish_run(connection, run.id, RunState.DONE, due=True)
        return run.id

    def _series_of(self, model: str, place: Place) -> str:
        """By the set's first spelling of the name, so that letter case splits no series."""
        model = self._models.setdefault(model.casefold(), model)
        if model not in self._series:
            if len(self._series) == _MAX_MODELS:
                raise InputError(
                    f"{place}: model has more than {_MAX_MODELS} values, such as {quote(model)}. "
                    "To give the system one name, use --map \"model='NAME'\""
                )
            source = replace(self._log.options.source, name=TRAFFIC)
            catalogue.save_model(self._connection, model)
            found = catalogue.save_series(self._connection, model, self._set_id, {}, source)
            self._series[model] = found.id
        return self._series[model]

    def _staged(self, place: Place, request: TrafficRequest) -> Staged:
        self.rows += 1
        if self.rows <= _PREVIEWED:
            self.first.append((place, request))
        series_id, reading = self._series_of(request.model, place), request.reading
        # Stored digests depend on this recipe: never alter it. Whole seconds and `comparable`
        # text, so that a file saved another way holds the same requests.
        prompt, second = comparable(request.prompt), int(request.asked_at.timestamp())
        content = f"{series_id}\n{second}\n{prompt}\n{comparable(reading.text)}"
        return Staged(
            number=self.rows,
            file=self._files.setdefault(request.file, len(self._files)),
            digest=_digest(content),
            request=_digest(request.request_id) if request.request_id else None,
            conversation=_digest(request.conversation_id) if request.conversation_id else None,
            series_id=series_id,
            asked_at=request.asked_at,
            resolved_at=request.resolved_at,
            kind=reading.kind.value,
            prompt_hash=text_hash(request.prompt),
            text_hash=text_hash(reading.text),
            category=request.category,
            task=request.task,
            language=request.language,
            detail=reading.detail,
            finish_reason=reading.finish_reason,
            handled_by=request.handled_by or None,
            prompt=request.prompt,
            reply=reading.text,
        )


def _digest(words: str) -> bytes:
    return sha256(words.encode("utf-8", "surrogatepass")).digest()[:16]


def _batches(rows: Iterable[Staged]) -> Iterator[list[Staged]]:
    batch: list[Staged] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row.prompt) + len(row.reply)
        if len(batch) >= _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch
