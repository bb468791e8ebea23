"""How two uncached pages grow: a model's with its history, and trends with the number of models.

python -m benchmarks.site_growth
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import psutil
from sqlalchemy import Engine, text

from app.domain.labels import Labels
from app.pipeline.imports.labelling import label_models
from app.web import drawing
from benchmarks.site_history import build
from tests.support.postgres import Server, engine_for, server
from tests.support.site import serve

_ROUNDS = 7
_DAYS = 8


@dataclass(frozen=True)
class Site:
    engine: Engine
    client: httpx.Client

    def _cpu(self) -> float:
        """Seconds used by the server, by what draws its charts, and by its Postgres backends."""
        with self.engine.connect() as connection:
            ours = text("SELECT pid FROM pg_stat_activity WHERE datname = current_database()")
            others = [*map(psutil.Process, connection.scalars(ours)), *psutil.Process().children()]
        used = time.process_time()
        for process in others:
            with suppress(psutil.NoSuchProcess):
                used += sum(process.cpu_times()[:2])
        return used

    def milliseconds(self, path: str, *, redraw: bool) -> float:
        with self.engine.begin() as connection:
            connection.execute(text("NOTIFY public_record"))
        if redraw:
            drawing._draw.cache_clear()
        before = self._cpu()
        self.client.get(path).raise_for_status()
        return 1000 * (self._cpu() - before)


def labels(models: int) -> dict[str, Labels]:
    """A tenth as many labs as models, of very unequal sizes, over three years."""
    rng, labs = Random(0), range(1, max(models // 10, 1) + 1)
    return {
        f"model-{number:03}": Labels(
            lab=f"Lab {rng.choices(labs, [1 / lab for lab in labs])[0]}",
            released=date(2023, 1, 1) + timedelta(days=rng.randrange(1095)),
        )
        for number in range(models)
    }


@contextmanager
def _site(postgres: Server, models: int, days: int) -> Iterator[Site]:
    with postgres.database() as url, engine_for(url) as engine:
        build(engine, models, days)
        label_models(engine, labels(models), dry_run=False)
        with serve(engine) as client:
            yield Site(engine, client)


def _compare(small: Site, large: Site, path: str) -> None:
    for site in (small, large):
        site.milliseconds(path, redraw=False)
    for redraw in (False, True):
        pairs = [
            [site.milliseconds(path, redraw=redraw) for site in (small, large)]
            for _ in range(_ROUNDS)
        ]
        base, measured = map(median, zip(*pairs, strict=True))
        label = f"{path}, charts {'drawn afresh' if redraw else 'kept'}"
        print(f"  {label:70}{base:7.0f}{measured:7.0f}{measured / base:7.2f}", flush=True)


def main() -> None:
    with ExitStack() as stack:
        postgres = stack.enter_context(server(Path(stack.enter_context(TemporaryDirectory()))))
        print("Uncached, in ms of CPU: three months of daily runs, three years, ratio")
        with _site(postgres, 2, 91) as small, _site(postgres, 2, 1095) as large:
            _compare(small, large, "/models/model-001")
        print("Uncached, in ms of CPU: 40 models, 400 models, ratio")
        with _site(postgres, 40, _DAYS) as small, _site(postgres, 400, _DAYS) as large:
            _compare(small, large, "/trends")
            _compare(small, large, "/")


if __name__ == "__main__":
    main()
