"""Plain columns for a terminal or a pipe."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from app.formats.words.wording import one_line

_NEVER_WRAPS = 100_000


def print_table(rows: Iterable[Sequence[str]], align: str = "", indent: str = "") -> None:
    """`align` has a `<` or a `>` for each of the first columns; the rest go left."""
    columns = (Column(justify="right" if side == ">" else "left") for side in align)
    table = Table.grid(*columns, padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    for line in Console(width=_NEVER_WRAPS).render_lines(table, pad=False):
        print((indent + "".join(segment.text for segment in line)).rstrip())
