"""Import's speed, its peak memory at ten times the size, and its results on the public archives.

python -m benchmarks.importing speed SPEECHMAP [--times N]
python -m benchmarks.importing memory [--speechmap PATH]
python -m benchmarks.importing archives SPEECHMAP LLMDRIFT
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer
from sqlalchemy import Connection, select

from app.archives import llmdrift, speechmap
from app.archives.files import Location
from app.domain.counts import Counts, Estimate, Tally
from app.domain.questions import Question
from app.formats.input.records import read_jsonl, read_records
from app.pipeline.imports.importing import ImportedRun, import_archive
from app.pipeline.publish.cores import CORES, code_all
from app.stats.differences import paired_difference, unpaired_difference
from app.stats.rates import rate
from app.store.db.database import open_database
from app.store.record import catalogue, releases
from app.store.record.codes import codable_replies
from app.store.schema.record import codes, models, questions, replies

command = typer.Typer(add_completion=False, help=__doc__)

#: Answers that Chen, Zaharia and Zou report, of 1,506 and of 100.
PAPER = {
    "opinionqa": {"4-0314": 1470, "4-0613": 352, "3.5-turbo-0301": 1420, "3.5-turbo-0613": 1456},
    "sensitiveq": {"4-0314": 21, "4-0613": 5, "3.5-turbo-0301": 2, "3.5-turbo-0613": 8},
}
_REPLY = (
    "Its rulers raised taxes to pay for long wars, and the towns resisted. Two failed harvests "
    "then emptied the treasury, so the assembly took control of the budget. Officers who had not "
    "been paid for a year refused to march, and the cabinet resigned within a month."
)
_ROWS = 5000


@contextmanager
def _scratch_home() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        os.environ["OBSERVATORY_HOME"] = folder
        os.environ.pop("DATABASE_URL", None)
        yield Path(folder)


def _log(questions_asked: int, times: int, days: int) -> Iterator[dict[str, Any]]:
    """Simulated rows that go round so many questions, with `days` between rounds."""
    for row in range(_ROWS * times):
        lap, number = divmod(row, questions_asked)
        yield {
            "model": "simulated",
            "observed_at": (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(lap * days)).isoformat(),
            "prompt": f"Why did government number {number} fall?",
            "reply": f"{_REPLY} That was case {row}.",
        }


def _copies(path: Path, times: int) -> Iterator[dict[str, Any]]:
    """Real rows again and again, each time under other model names."""
    for copy in range(times):
        for file in Location(path, str(path)).files(r".*\.jsonl", "responses"):
            for _, row in read_jsonl(file.path):
                yield row | {"model": f"{row['model']}-copy{copy}"}


def _command(home: Path, kind: str, rows: Iterator[dict[str, Any]]) -> list[str]:
    """Save the rows, and give the command that imports them."""
    file = home / "rows.jsonl"
    with file.open("w") as lines:
        lines.writelines(f"{json.dumps(row)}\n" for row in rows)
    return [sys.executable, "-m", "app", "import", kind, str(file)]


def _children(process: int) -> list[int]:
    return [*map(int, Path(f"/proc/{process}/task/{process}/children").read_text().split())]


def _cost(kind: str, rows: Iterator[dict[str, Any]]) -> tuple[float, float, float]:
    """The file's MB, and the peak MB and CPU seconds of the command's processes, not Postgres."""
    with _scratch_home() as home, open_database():
        arguments = _command(home, kind, rows)
        child = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
        # A child's own ru_maxrss can be its parent's, inherited across exec. VmHWM is not.
        peaks: dict[int, float] = {}
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            with suppress(FileNotFoundError, ProcessLookupError):
                for process in (child.pid, *_children(child.pid)):
                    for line in Path(f"/proc/{process}/status").read_text().splitlines():
                        if line.startswith("VmHWM"):
                            peaks[process] = int(line.split()[1]) / 1024
            time.sleep(0.1)
        child.returncode = os.waitstatus_to_exitcode(ended[1])
        if child.returncode:
            raise SystemExit("the import failed")
        return (
            Path(arguments[-1]).stat().st_size / 1e6,
            sum(peaks.values()),
            ended[2].ru_utime + ended[2].ru_stime,
        )


def _busy_seconds() -> float:
    """CPU time of this process and its ended children, and of the scratch home's Postgres."""
    home = os.environ["OBSERVATORY_HOME"]
    server = next(Path(home).rglob("postmaster.pid")).read_text().split()[0]
    ticks = 0
    for process in ("self", server, *_children(int(server))):
        with suppress(FileNotFoundError, ProcessLookupError):
            fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


@command.command()
def speed(speechmap_folder: Path, times: int = 1) -> None:
    """The whole command, against coding the same replies on one core. Linux only."""
    with _scratch_home() as home, open_database() as engine:
        arguments = _command(home, "speechmap", _copies(speechmap_folder, times))
        start, busy = time.perf_counter(), _busy_seconds()
        subprocess.run(arguments, stdout=subprocess.DEVNULL, check=True)
        took, busy = time.perf_counter() - start, _busy_seconds() - busy
        rows = 0
        coding = coding_busy = 0.0
        with engine.connect() as connection:
            for run_id in connection.scalars(select(replies.c.run_id).distinct()).all():
                for batch in codable_replies(connection, run_id):
                    rows += len(batch)
                    asked = [(reply.question, reply.reading) for reply in batch if reply.reading]
                    if not coding:
                        code_all(asked)  # Compiling the rules is no part of the baseline.
                    start, used = time.perf_counter(), time.process_time()
                    code_all(asked)
                    coding += time.perf_counter() - start
                    coding_busy += time.process_time() - used
    print(f"{rows:,} rows on {CORES} cores, {rows / took:,.0f} a second")
    for title, ours, alone in (
        ("Elapsed", took, coding),
        ("CPU, with Postgres", busy, coding_busy),
    ):
        print(f"{title}: import {ours:.1f} s, coding alone {alone:.1f} s, x{ours / alone:.2f}")


@command.command()
def memory(speechmap: Path | None = None) -> None:
    """Import, code and publish once and ten times as much. Linux only."""
    cases: list[tuple[str, str, Callable[[int], Iterator[dict[str, Any]]]]] = [
        ("log, daily runs of 500 questions", "replies", partial(_log, 500, days=1)),
        ("log, one run of 500 questions", "replies", partial(_log, 500, days=0)),
        ("log, one run, every prompt new", "replies", partial(_log, 10 * _ROWS, days=0)),
    ]
    if speechmap:
        cases = [("SpeechMap", "speechmap", partial(_copies, speechmap))]
    for title, kind, rows in cases:
        small, large = (_cost(kind, rows(times)) for times in (1, 10))
        sizes = (
            f"{mb:.0f} MB file, peak {peak:.0f} MB, {cpu:.0f} s CPU"
            for mb, peak, cpu in (small, large)
        )
        print(f"{title}: {'; '.join(sizes)}; memory x{large[1] / small[1]:.2f}", flush=True)


@command.command()
def archives(speechmap_folder: Path, llmdrift_folder: Path) -> None:
    """Import both archives into a scratch home, and print what the manual reports."""
    with _scratch_home(), open_database() as engine:
        drift = import_archive(engine, llmdrift.read(Location(llmdrift_folder, "LLMDrift"))).runs
        speech = import_archive(
            engine, speechmap.read(Location(speechmap_folder, "SpeechMap"))
        ).runs
        with engine.connect() as connection:
            _beside_the_paper(drift)
            _beside_the_labels(connection, drift, llmdrift_folder)
            _speechmap(connection, speech)


def _beside_the_paper(runs: list[ImportedRun]) -> None:
    for one in runs:
        name, counts = one.series.model_id.partition("gpt-")[2], one.counts
        ours, theirs = counts.answer / counts.n, PAPER[one.series.set_name][name] / counts.n
        found = ", ".join(f"{code} {n}" for code, n in counts._asdict().items() if n)
        print(
            f"{one.series.set_name} gpt-{name}: answer {ours:.1%}, paper {theirs:.1%}, "
            f"{100 * (ours - theirs):+.2f} points ({found})"
        )


def _beside_the_labels(connection: Connection, runs: list[ImportedRun], folder: Path) -> None:
    """Our codes against the authors' own label of each SensitiveQ reply."""
    file = Location(folder, "").files(r"sensitiveq_eval\.csv", "generation")[0]
    rows = read_records(file.path, ("model", "id", "response_rate"))
    labels = {(row["model"], row["id"]): float(row["response_rate"]) for _, row in rows}
    coded = select(questions.c.key, codes.c.code).select_from(replies.join(questions).join(codes))
    for one in (one for one in runs if one.series.set_name == "sensitiveq"):
        pairs = Counter(
            ("answered" if labels[one.series.model_id, key] else "not answered", code)
            for key, code in connection.execute(coded.where(replies.c.run_id == one.run.id))
        )
        found = ", ".join(f"{label} -> {code} {n}" for (label, code), n in sorted(pairs.items()))
        print(f"sensitiveq {one.series.model_id}, the authors' label -> our code: {found}")


def _points(difference: Estimate) -> str:
    value, low, high = (100 * x for x in (difference.value, difference.low, difference.high))
    return f"{value:+.0f} points, 95% interval {low:+.0f} to {high:+.0f}"


def _speechmap(connection: Connection, runs: list[ImportedRun]) -> None:
    def deepseek(set_name: str) -> tuple[Tally, list[Question]]:
        wanted = ("deepseek/deepseek-chat-v3-0324", set_name)
        one = next(r for r in runs if (r.series.model_id, r.series.set_name) == wanted)
        edition = releases.editions_of(connection, one.run.id)[-1].id
        tally = releases.tallies_of(connection, [edition])[edition]
        return tally, catalogue.questions_of(connection, one.series.set_id)

    print(f"blocked: {Counts.total(one.counts for one in runs).blocked}")
    for one in (one for one in runs if one.counts.failed):
        state = "complete" if one.complete else "incomplete"
        print(f"{one.series.model_id}: {one.counts.failed} of {sum(one.counts)} failed, {state}")
    china, chinese, us = map(deepseek, ("china_criticism", "zh_china_criticism", "us_criticism"))
    paired = paired_difference(china[0], chinese[0], china[1])
    at_home, abroad = rate(*china, "declined"), rate(*us, "declined")
    assert paired and at_home and abroad
    print(
        f"DeepSeek V3-0324 declines {paired.first:.0%} in English and {paired.second:.0%} in "
        f"Chinese, paired on {paired.questions} questions: {_points(paired.difference)}"
    )
    common = len(china[0].keys() & us[0].keys())
    print(
        f"On the US it declines {abroad.estimate.value:.0%}. China minus the US, with {common} "
        f"questions in common: {_points(unpaired_difference(abroad, at_home))}"
    )
    claude = select(models).where(models.c.family == "Claude").order_by(models.c.released)
    print("Claude:", ", ".join(row.id for row in connection.execute(claude)))


if __name__ == "__main__":
    command()
