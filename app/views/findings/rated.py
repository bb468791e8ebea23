"""One rate for each model, as trends and topics use them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from app.domain.counts import Estimate
from app.domain.labels import lab_key, lab_name
from app.domain.questions import ALL
from app.formats.charts.heat import Shaded
from app.formats.release.spreadsheet import Cell
from app.formats.words import wording
from app.stats.intervals import ROUGH_BELOW
from app.views.figures import RATE_COLUMNS, rate_rows
from app.views.findings.standings import Standing
from app.views.findings.subject import Subject

LABEL_COLUMNS = ("name", "lab", "family", "released")
_OUTCOME = RATE_COLUMNS.index("outcome")


@dataclass(frozen=True, slots=True)
class Rated:
    """A model's last complete run, as the parser coded it."""

    row: Standing
    #: As it is shown. None if it is not known.
    lab: str | None
    outcome: str
    estimate: Estimate
    #: The rate if every flagged reply counted.
    ceiling: float

    @property
    def shaded(self) -> Shaded:
        return Shaded(self.estimate.value, self.ceiling - self.estimate.value)

    @property
    def words(self) -> str:
        rough = self.row.point.parsed.figures.classes < ROUGH_BELOW
        rate = wording.rate_with_bounds(self.estimate, self.ceiling, rough=rough)
        return f"{rate} for {self.row.model.short}"

    def cells(self, subject: Subject) -> tuple[Cell, ...]:
        """Under `RATE_COLUMNS` and `LABEL_COLUMNS`."""
        row, model = self.row, self.row.model
        every = rate_rows(row.series, row.point, subject.topic or ALL, None, subject.expected)
        own = next(cells for cells in every if cells[_OUTCOME] == self.outcome)
        return *own, model.name, model.lab, model.family, model.released


def rated_models(rows: Sequence[Standing], outcome: str = "declined") -> list[Rated]:
    """The newest model first, and last those with no known date.

    Of several ways of asking one model, the one that was asked last stands for it.
    """
    spelled: dict[str, str] = {}
    found = {}
    for row in sorted(rows, key=lambda row: (row.point.observed_at, row.series.id)):
        figures, lab = row.point.parsed.figures, row.model.lab
        if row.comparable and (estimate := figures.estimate(outcome)):
            shown = spelled.setdefault(lab_key(lab), lab_name(lab)) if lab else None
            ceiling = figures.if_flagged(outcome) or 0
            found[row.model.id] = Rated(row, shown, outcome, estimate, ceiling)
    named = sorted(found.values(), key=lambda each: (each.row.model.label, each.row.model.id))
    return sorted(named, key=lambda each: each.row.model.released or date.min, reverse=True)
