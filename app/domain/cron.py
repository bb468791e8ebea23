"""Cron schedules, in UTC."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_WEEKDAY_SPAN = re.compile(r"([0-7])(?:-([0-7]))?(?:/([1-9][0-9]*))?")


def slots(schedule: str, after: datetime) -> Iterator[datetime]:
    """The times that a schedule names, strictly later than `after`. Raises `ValueError`."""
    fields = schedule.lower().split()
    if len(fields) != 5:
        raise ValueError("a schedule has five fields, such as '0 3 * * *'")
    minute, hour, day, month, weekday = fields
    weekdays = ",".join(map(_listed_weekdays, weekday.split(",")))
    expression = f"{minute} {hour} {day.replace('last', 'L')} {month} {weekdays}"
    try:
        return CronSim(expression, after.astimezone(UTC))
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        raise ValueError(f"'{schedule}' is not valid: its {field} never comes") from None


def next_slot(schedule: str, after: datetime) -> datetime | None:
    return next(slots(schedule, after), None)


def _listed_weekdays(term: str) -> str:
    """Here `fri-mon` runs over the weekend and `1/2` ends on Saturday, unlike in cronsim."""
    for number, name in enumerate(_WEEKDAYS):
        term = term.replace(name, str(number))
    if not (span := _WEEKDAY_SPAN.fullmatch(term)):
        return term
    first, last, step = span.groups()
    start = int(first)
    end = int(last) if last else 6 if step else start
    days = range(start, end + (8 if end < start else 1), int(step or 1))
    return ",".join(str(day % 7) for day in days)
