"""Dates as programs and spreadsheets write them. What could mean two things is never guessed."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import StrEnum

from dateutil import parser

from app.questions.templates import quote

#: A logging machine's clock may run this far ahead of ours.
_CLOCK_SKEW = timedelta(minutes=10)
#: Earlier dates are placeholders, such as a timestamp of zero.
_EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_MAX_LENGTH = 100

_ISO_START = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)|\d{8}T")
_NUMBER = re.compile(r"\d+([.,]\d+)?")
#: Day, separator and month in either order, then the year. A weekday or a time may come first.
_YEAR_LAST = re.compile(
    r"(?:[A-Za-z]+,? |\d\d?:[\d:]+,? )?(\d\d?)([./ -]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])"
)
_YEAR_FIRST = re.compile(r"(\d{4})(?:[./-]|年) ?(\d\d?)(?:[./-]|月) ?(\d\d?)(?!\d)[.日]?")
_TIME_WITHOUT_COLONS = re.compile(r"^\d\d?(-\d\d-\d\d|\.\d\d(\.\d\d)?)(?!\d)")
#: The offset says it all. The library would read GMT+2 as POSIX does, as two hours west.
_NAME_BESIDE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)|(?<=[+-]\d{4}) (?:\(.*\)|[A-Z]{3,5})$")
#: Hours east of UTC. Names that several zones share, such as CST and IST, are left out.
_ZONES = {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9, "KST": 9}
_ZONES |= {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_DEFAULTS = {
    True: datetime.fromisoformat("2000-01-01"),
    False: datetime.fromisoformat("2004-03-03"),
}


class DateOrder(StrEnum):
    """How to read a date such as 03/04/2025."""

    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


def order_shown_by(values: Iterable[str]) -> DateOrder | None:
    """The order of the first date that can be read only one way."""
    for value in values:
        if found := _YEAR_LAST.match(value.strip()):
            first, second = int(found[1]), int(found[3])
            if (first > 12) != (second > 12):
                return DateOrder.DAY_FIRST if first > 12 else DateOrder.MONTH_FIRST
    return None


def read_date(
    value: str, zone: tzinfo = UTC, order: Callable[[], DateOrder | None] = lambda: None
) -> datetime:
    """A past moment in UTC, or `ValueError`. `zone` is for a date that names none.

    `order` is called only for a date that starts with two numbers.
    """
    value = " ".join(value.split())
    try:
        written = _parse(value, order)
        moment = written.replace(tzinfo=written.tzinfo or zone).astimezone(UTC)
    except (parser.ParserError, OverflowError):
        raise ValueError(
            f"{quote(value)} is not a whole date. Write it like 2025-03-31T14:05:00Z"
        ) from None
    if moment < _EARLIEST:
        raise ValueError(f"the date {quote(value)} is before {_EARLIEST.year}")
    if moment > datetime.now(UTC) + _CLOCK_SKEW:
        hint = "" if written.tzinfo else f" when read as {zone} time"
        raise ValueError(f"the date {quote(value)} is in the future{hint}")
    return moment


def _parse(value: str, order: Callable[[], DateOrder | None]) -> datetime:
    if len(value) > _MAX_LENGTH:
        raise parser.ParserError
    if _ISO_START.match(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    if _NUMBER.fullmatch(value):
        return _from_number(value)
    if found := _YEAR_FIRST.match(value):
        year, month, day = map(int, found.groups())
    elif found := _YEAR_LAST.match(value):
        year, month, day = _in_order(found, order(), value)
    if found:
        # The library would quietly swap a day and a month that do not fit, so it gets a name.
        if not 1 <= month <= 12:
            raise parser.ParserError
        name = parser.parserinfo.MONTHS[month - 1][0]
        rest = value[found.end() :].lstrip("T_, ")
        if rest[:1] in ("+", "-"):
            raise parser.ParserError  # An offset with no time would be read as the time.
        rest = _TIME_WITHOUT_COLONS.sub(lambda time: re.sub("[.-]", ":", time[0]), rest)
        value = f"{value[: found.start(1)]} {day} {name} {year:04} {rest}"
    return _from_words(value)


def _in_order(found: re.Match[str], order: DateOrder | None, value: str) -> tuple[int, int, int]:
    """Year, month and day."""
    first, second, year = int(found[1]), int(found[3]), int(found[4])
    if min(first, second) > 12:
        raise parser.ParserError
    if order is None and first != second:
        raise ValueError(
            f"the date {quote(value)} is ambiguous: no date in the file shows whether the day or "
            "the month comes first. Give --date-order day-first or --date-order month-first"
        )
    day, month = (first, second) if order is DateOrder.DAY_FIRST else (second, first)
    if month > 12:
        raise ValueError(f"the date {quote(value)} is not {order}, as the file's dates are read")
    return year + 2000 if year < 100 else year, month, day


def _from_number(value: str) -> datetime:
    """Told apart by their digits, which differ for every date from 2001 to 2286."""
    whole = re.split("[.,]", value)[0]
    amount = float(value.replace(",", "."))
    if len(whole) == 5:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(amount * 86_400))
    if len(whole) in (10, 13, 16, 19):
        return datetime.fromtimestamp(amount / 10 ** (len(whole) - 10), UTC)
    if value == whole and len(whole) in (8, 12, 14):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{value[:8]}T{value[8:] or '00'}")
    raise parser.ParserError


def _from_words(value: str) -> datetime:
    value = _NAME_BESIDE_OFFSET.sub("", value)
    # The library fills in what is missing and guesses an order, so it reads twice, unlike.
    one, other = (
        parser.parse(value, default=default, dayfirst=day_first, tzinfos=_zone)
        for day_first, default in _DEFAULTS.items()
    )
    if one != other:
        raise parser.ParserError
    return one


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name is None:
        return None
    if name not in _ZONES:
        raise ValueError(f"the time zone {quote(name)} is unknown or ambiguous")
    return timezone(timedelta(hours=_ZONES[name]))
