"""Progress bars on standard error, or a line now and then where that is not a terminal."""

import time
from collections.abc import Collection, Iterator
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from app.formats.words.wording import harmless
from app.store.work.status import Status

_LINE_SECONDS = 15.0


class Bars:
    """One for each download and open run. With `only`, just for those models."""

    def __init__(self, only: Collection[str] | None = None) -> None:
        self._only = only
        self._console = Console(stderr=True)
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[count]}", markup=False),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        self._tasks: dict[str, TaskID] = {}
        self._lines: dict[str, tuple[str, float]] = {}

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._progress.stop()

    def show(self, status: Status) -> None:
        rows = {harmless(row[0]): row[1:] for row in self._rows(status)}
        for label in self._tasks.keys() - rows.keys():
            self._progress.remove_task(self._tasks.pop(label))
            self._lines.pop(label, None)
        for label, (done, total, unit) in rows.items():
            count = f"{done}/{total} {unit}" if total else ""
            if label not in self._tasks:
                self._tasks[label] = self._progress.add_task(label, total=None, count=count)
            self._progress.update(
                self._tasks[label], completed=done, total=total or None, count=count
            )
            if not self._console.is_terminal:
                self._say(label, count)

    def _say(self, label: str, count: str) -> None:
        said, at = self._lines.get(label, (None, -_LINE_SECONDS))
        if count != said and time.monotonic() - at >= _LINE_SECONDS:
            self._console.out(f"{label}: {count}" if count else label, highlight=False)
            self._lines[label] = count, time.monotonic()

    def _rows(self, status: Status) -> Iterator[tuple[str, int, int, str]]:
        for notice in status.notices:
            if not notice.problem and (self._only is None or notice.model_id in self._only):
                yield notice.text, notice.done // 10**6, notice.total // 10**6, "MB"
        for run in status.open_runs:
            if self._only is None or run.model_id in self._only:
                kind = "confirmation" if run.confirmation else "run"
                label = f"{run.model_id} on {run.set_name}, {kind} {run.run_id}"
                yield label, run.stored, run.planned, "replies"
