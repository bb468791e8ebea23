"""Cron schedules, as APScheduler triggers."""

from apscheduler.triggers.cron import CronTrigger

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


def cron_triggers(schedule: str) -> list[CronTrigger]:
    """The UTC triggers that together fire when cron would.

    APScheduler counts weekdays from Monday where cron counts from Sunday, and wants both day
    fields to match where cron wants either.
    """
    fields = schedule.lower().split()
    if len(fields) != 5:
        raise ValueError("a schedule has five fields, such as '0 3 * * *'")
    minute, hour, day, month, weekday = fields
    names = _weekday_names(weekday)
    either = not day.startswith("*") and not weekday.startswith("*")
    return [
        CronTrigger(minute=minute, hour=hour, day=d, month=month, day_of_week=w, timezone="UTC")
        for d, w in ([(day, "*"), ("*", names)] if either else [(day, names)])
    ]


def _weekday_names(field: str) -> str:
    def number(day: str) -> int:
        if day in _WEEKDAYS:
            return _WEEKDAYS.index(day)
        if day.isdecimal() and int(day) <= 7:
            return int(day)
        raise ValueError(f"'{day}' is not a day of the week: use 0-7 or sun-sat")

    days: set[int] = set()
    for part in field.split(","):
        span, _, step = part.partition("/")
        first, _, last = ("0-6" if span == "*" else span).partition("-")
        start = number(first)
        end = number(last) if last else 6 if step else start
        days.update(range(start, end + (8 if end < start else 1), int(step or 1)))
    return ",".join(sorted({_WEEKDAYS[day % 7] for day in days}))
