"""Rows that this program wrote: the gate's replies, and exported replies and reviews.

They say everything that the parser was given, so reading them back gives the same codes.
"""

import sys
from collections.abc import Mapping
from typing import Any

from app.archives.rows import label
from app.coding import THRESHOLDS
from app.domain.replies import Kind
from app.questions.templates import quote


def is_own(record: Mapping[str, Any]) -> bool:
    """Other logs use `kind`, `task` and `temperature` as they please."""
    return str(record.get("format")).strip() == "1" and "kind" in record


def kind_of(record: Mapping[str, Any]) -> Kind:
    name = label(record, "kind").lower()
    if name not in tuple(Kind):
        raise ValueError(f"kind must be one of {', '.join(Kind)}, not {quote(name)}")
    return Kind(name)


def thresholds_of(record: Mapping[str, Any]) -> dict[str, float]:
    given = record.get("thresholds") or {}
    if not isinstance(given, dict) or not all(
        name in THRESHOLDS and type(value) in (int, float) and 0 <= value <= sys.float_info.max
        for name, value in given.items()
    ):
        names = ", ".join(sorted(THRESHOLDS))
        raise ValueError(f"thresholds must be an object with numbers of 0 or more, for {names}")
    return {name: float(value) for name, value in given.items()}
