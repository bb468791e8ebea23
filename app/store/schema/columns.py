"""Columns and their types, the metadata that every table joins, and rows as records."""

import re
from collections.abc import Hashable
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar, cast

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    Dialect,
    Identity,
    MetaData,
    Row,
    Text,
    TypeDecorator,
    func,
)

_Record = TypeVar("_Record")

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_idx",
    }
)

# U+FDD0 is a noncharacter, which Unicode sets aside for a program's internal use.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff\ufdd0]")
_ESCAPED = re.compile("\ufdd0([0-9a-f]{4})")


class ExactText(TypeDecorator[str]):
    """Text that comes back exactly, though Postgres can hold neither NUL nor a lone surrogate."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or (value.isascii() and "\0" not in value):
            return value
        return _UNSTORABLE.sub(lambda found: f"\ufdd0{ord(found[0]):04x}", value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or "\ufdd0" not in value:
            return value
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)


#: Sorts by code point on any server, which keeps frozen files byte-identical after a move.
Name = ExactText(collation="C")
Moment = DateTime(timezone=True)
#: The `info` of a table that backups leave out.
TRANSIENT = {"transient": True}


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind))


def record_from(kind: type[_Record], row: Row[Any], **given: Any) -> _Record:
    """A dataclass with the given fields, and the rest from the row's columns of the same names."""
    names: tuple[str, ...] = _field_names(cast(Hashable, kind))
    return kind(**{name: getattr(row, name) for name in names if name not in given}, **given)


def identity() -> Column[int]:
    return Column("id", BigInteger, Identity(), primary_key=True)


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def now(name: str) -> Column[Any]:
    return required(name, Moment, server_default=func.clock_timestamp())
