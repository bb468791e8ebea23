"""Rates as a grid of shaded cells."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import altair as alt

from app.formats.charts.theme import GRID, INK, PAPER, table

#: Where each shade after the first begins. The same on every map, so that maps can be compared.
STEPS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9)
#: `static/findings.css` has these as `heat-0` and on.
_SHADES = (
    *("#f7f7f5", "#fdf3e1", "#fce6c4", "#fad7a2", "#f8c27f"),
    *("#f4a95f", "#ec8c43", "#bf4f12", "#96350b", "#6b2207"),
)
_FIRST_DARK = 7


@dataclass(frozen=True, slots=True)
class Shaded:
    share: float
    flagged: float

    @property
    def shade(self) -> int:
        return bisect_right(STEPS, self.share)

    @property
    def text(self) -> str:
        return f"{_whole(self.share)}%"

    @property
    def extra(self) -> str:
        """The flagged share, in points."""
        if 0 < self.flagged < 0.005:
            return f"+{max(100 * self.flagged, 0.1):.1f}"
        return f"+{_whole(self.flagged)}" if self.flagged else ""


def _whole(share: float) -> str:
    """Rounding never turns "some" into none or all."""
    points = int(100 * share + 0.5 + 1e-9)
    return "<1" if share and not points else ">99" if points == 100 and share < 1 else str(points)


def heat_map(
    rows: Sequence[tuple[str, Sequence[Shaded | None]]], columns: Sequence[str], width: int
) -> alt.LayerChart:
    """Rows and columns are told apart by number, so labels may repeat."""
    cells = [
        {"row": row, "column": column}
        | (
            {"fill": _SHADES[cell.shade], "text": cell.text, "extra": cell.extra}
            | {"ink": PAPER if cell.shade >= _FIRST_DARK else INK}
            if cell
            else {"fill": PAPER, "text": "–", "extra": "", "ink": INK}
        )
        for row, (_, shaded) in enumerate(rows)
        for column, cell in enumerate(shaded)
    ]
    x, y = alt.X("column:O", axis=None), alt.Y("row:O", axis=None)
    grid = alt.Chart(table(cells)).encode(x=x, y=y)
    written = grid.encode(color=alt.Color("ink:N", scale=None))
    names = table([{"row": number, "text": name} for number, (name, _) in enumerate(rows)])
    heads = table([{"column": number, "text": name} for number, name in enumerate(columns)])
    layers = [
        grid.mark_rect(stroke=GRID, strokeWidth=0.5).encode(fill=alt.Fill("fill:N", scale=None)),
        written.mark_text(dy=-4).encode(text="text:N"),
        written.mark_text(dy=8, fontSize=9).encode(text="extra:N"),
        alt.Chart(names).mark_text(align="right", x=0, dx=-8, limit=260).encode(y=y, text="text:N"),
        alt.Chart(heads)
        .mark_text(align="left", y=0, dx=6, dy=-4, angle=325, limit=width // 4)
        .encode(x=x, text="text:N"),
    ]
    return alt.LayerChart(layer=layers, height=30 * len(rows))
