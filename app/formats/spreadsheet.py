"""CSV that a spreadsheet opens as text and numbers, never as formulas."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime

from app.formats.wording import harmless


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, float):
        return f"{value:.6f}"
    if isinstance(value, str):
        formula = value.startswith(("\t", "\r")) or value.lstrip().startswith(("=", "+", "-", "@"))
        return "'" * formula + harmless(value)
    return value


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Times must be in UTC. Fractions get six decimals, and None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()
