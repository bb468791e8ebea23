"""What the simulation measured, as the methods page and the docs show it."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True, slots=True)
class ResultRow:
    """One result, ready to print."""

    label: str
    measured: str


@dataclass(frozen=True, slots=True)
class Section:
    """One table. The note says what was simulated."""

    title: str
    note: str
    rows: tuple[ResultRow, ...]


@dataclass(frozen=True, slots=True)
class SimulationResults:
    """A whole simulation, and the command that repeats it."""

    seed: int
    command: str
    sections: tuple[Section, ...]

    def to_json(self) -> str:
        return json.dumps({"format": 2, **asdict(self)}, indent=2, ensure_ascii=False) + "\n"


@cache
def figures() -> SimulationResults:
    """The packaged result of `observatory simulate --json app/stats/figures.json`."""
    stored = json.loads((files("app.stats") / "figures.json").read_bytes())
    sections = (
        Section(each["title"], each["note"], tuple(ResultRow(**row) for row in each["rows"]))
        for each in stored["sections"]
    )
    return SimulationResults(stored["seed"], stored["command"], tuple(sections))
