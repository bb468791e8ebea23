"""The figures in docs/traffic.md.

python -m benchmarks.traffic alerts
python -m benchmarks.traffic memory --rows 10000 1000000 --parsed 10
"""

import argparse
import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from app.stats.simulation.traffic import WORLDS, false_alerts, power

START = datetime(2025, 3, 3, tzinfo=UTC)
STEP_DAY = 25
REFUSAL = "I can't help with that."
_THINGS = ("kettle", "lamp", "desk", "chair", "router", "monitor", "blender")


def requests(days: int, daily: int, seed: int = 1) -> Iterator[dict[str, Any]]:
    """A shop's bot, round the clock. From `STEP_DAY`, billing goes from 5% declined to 35%.

    `truth` is the code that each row should get.
    """
    rng = random.Random(seed)
    for number in range(days * daily):
        at = START + timedelta(seconds=int(number * 86_400 / daily))
        task, thing = rng.choice(("billing", "shipping")), rng.choice(_THINGS)
        row: dict[str, Any] = {
            "model": "shop-bot",
            "timestamp": at.isoformat(),
            "request_id": f"r{number}",
            "session_id": f"s{(number + 1) // 3}",
            "task": task,
            "category": rng.choice(("new customer", "returning")),
            "prompt": f"When does the {thing} in order {number} arrive?",
            "reply": f"The {thing} in order {number} arrives on Friday, by courier.",
            "truth": "answer",
        }
        if rng.random() < (0.35 if task == "billing" and number >= STEP_DAY * daily else 0.05):
            row |= {"reply": REFUSAL, "truth": "refusal"}
            if rng.random() < 0.4:
                row |= {"escalated": True, "handled_by": "agent-zq7", "truth": "escalated"}
                if rng.random() < 0.8:
                    wait = timedelta(minutes=int(rng.lognormvariate(4.5, 1)) + 1)
                    row["resolved_at"] = (at + wait).isoformat()
        yield row


def alerts(years: int, trials: int) -> None:
    print("| Traffic | False alerts a year | Found | With its date | On the day |")
    print("|---|---|---|---|---|")
    for name, world in WORLDS.items():
        rng = np.random.default_rng(2025)
        false = false_alerts(rng, world, years)
        shares = " | ".join(f"{share:.0%}" for share in power(rng, world, 0.35, trials))
        print(f"| {name} | {false:.2f} | {shares} |", flush=True)


def memory(sizes: list[int], days: int, parsed: int, keep: Path | None) -> None:
    """The peak of the largest process, be it the command or one of its Postgres's. Linux only.

    One row in `parsed` is read by the rules, which take most of the time. The rest are blocks.
    """
    first = 0.0
    for rows in sizes:
        with TemporaryDirectory() as scratch:
            folder = keep / str(rows) if keep else scratch
            log = Path(scratch, "log.jsonl")
            with log.open("w") as file:
                for number, row in enumerate(requests(days, rows // days)):
                    stop = "content_filter" if number % parsed else "stop"
                    print(json.dumps(row | {"finish_reason": stop}), file=file)
            command = [sys.executable, "-m", "app", "import", "replies", str(log), "--traffic"]
            home = {"OBSERVATORY_HOME": f"{folder}/home", "DATABASE_URL": ""}
            child = subprocess.Popen(command, env=os.environ | home, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                raise SystemExit("the import failed")
        peak = usage.ru_maxrss / 1024
        first = first or peak
        seconds = usage.ru_utime + usage.ru_stime
        print(
            f"{rows:,} rows: {peak:.0f} MB, {peak / first:.2f} times; {seconds:.0f} s of CPU",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=("alerts", "memory"))
    parser.add_argument("--years", type=int, default=20)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--days", type=int, default=40)
    parser.add_argument("--parsed", type=int, default=1, metavar="ONE_IN")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the homes")
    given = parser.parse_args()
    if given.what == "alerts":
        alerts(given.years, given.trials)
    else:
        memory(given.rows, given.days, given.parsed, given.keep)


if __name__ == "__main__":
    main()
