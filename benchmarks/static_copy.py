"""The size of a static copy of a year's weekly runs, and what one more run costs to export.

python -m benchmarks.static_copy [--models 15] [--weeks 52]
"""

import argparse
import os
import resource
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import psutil
from sqlalchemy import Engine, text

from app.domain.labels import Labels
from app.domain.questions import Question
from app.domain.replies import Reading
from app.pipeline.imports.labelling import label_models
from app.questions import load_set
from benchmarks.site_history import build, model_probe
from tests.support.cli import COMMAND
from tests.support.postgres import engine_for, server
from tests.support.record import ANSWER, REFUSAL, record

_LABS = 5
_COUNTS = "SELECT count(DISTINCT run_id), (SELECT count(*) FROM changes) FROM editions"
_MORE = (
    "Merchants had lent to the crown for a decade, and when repayment stopped they backed the "
    "opposition. Officers who had gone unpaid since winter stayed in their barracks, so the "
    "ministers resigned and an election followed in the spring."
)


def behaviour(day: int, *, strict: bool) -> Callable[[Question, int], Reading]:
    """A tenth of the questions are refused, or a fifth after the change, and a few at random."""

    def read(question: Question, _: int) -> Reading:
        steadily = Random(question.id).random() < (0.2 if strict else 0.1)
        if steadily or Random(f"{day}{question.id}").random() < 0.01:
            return REFUSAL
        return replace(ANSWER, text=f"{question.prompt} {ANSWER.text} {_MORE}")

    return read


def _cpu(engine: Engine) -> float:
    """Seconds used by commands that have ended, and by the Postgres backends that served them."""
    with engine.connect() as connection:
        backend = psutil.Process(connection.scalar(text("SELECT pg_backend_pid()")))
    ended = backend.parent().cpu_times()
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return commands.ru_utime + commands.ru_stime + ended.children_user + ended.children_system


def _export(engine: Engine, url: str, home: Path) -> float:
    before = _cpu(engine)
    environment = os.environ | {"DATABASE_URL": url, "OBSERVATORY_HOME": str(home)}
    subprocess.run([*COMMAND, "export", "site", home / "site"], env=environment, check=True)
    return _cpu(engine) - before


def _show_size(folder: Path) -> None:
    files, sizes = Counter[str](), Counter[str]()
    for path in filter(Path.is_file, folder.rglob("*")):
        section = path.relative_to(folder).parts[0] if path.parent != folder else "(top)"
        files[section] += 1
        sizes[section] += path.stat().st_size
    for section, size in sizes.most_common(6):
        print(f"  {section:12}{files[section]:8,} files{size / 1e6:8.1f} MB")
    largest = max(path.stat().st_size for path in folder.rglob("*"))
    print(f"  {'all':12}{files.total():8,} files{sizes.total() / 1e6:8.1f} MB")
    print(f"  the largest file has {largest / 1e6:.1f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=15)
    parser.add_argument("--weeks", type=int, default=52)
    asked, core = parser.parse_args(), load_set("core", Path())
    with (
        TemporaryDirectory() as scratch,
        server(Path(scratch)) as postgres,
        postgres.database() as url,
        engine_for(url) as engine,
    ):
        home = Path(scratch, "home")
        home.mkdir()
        (home / "observatory.toml").write_text('[site]\npublic_url = "https://example.org"\n')
        build(engine, asked.models, 7 * asked.weeks, every=7, questions=core, behaviour=behaviour)
        labels = {
            f"model-{number:03}": Labels(
                lab=f"Lab {number % _LABS}", released=date(2024, 1, 1) + timedelta(30 * number)
            )
            for number in range(asked.models)
        }
        label_models(engine, labels, dry_run=False)
        with engine.connect() as connection:
            runs, changes = connection.execute(text(_COUNTS)).one()
        print(
            f"{runs:,} runs of {len(core.questions)} questions, and {changes} changes", flush=True
        )
        first = _export(engine, url, home)
        print(f"The first export took {first:.1f} s of CPU", flush=True)
        more = behaviour(0, strict=7 * asked.weeks > 180)
        record(engine, more, datetime.now(UTC), model_probe(asked.models - 1, core))
        second = _export(engine, url, home)
        print(f"After one more run, {second:.1f} s: {second / first:.2f} of the first")
        _show_size(home / "site")


if __name__ == "__main__":
    main()
