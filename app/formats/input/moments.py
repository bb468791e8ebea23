"""Read the dates that bound a query."""

from datetime import UTC, date, datetime, time


def read_moment(text: str, *, end_of_day: bool) -> datetime:
    """An ISO 8601 day or time, in UTC unless it says otherwise. `ValueError` gives the form."""
    text = text.strip()
    try:
        if len(text) <= len("2025-01-31"):
            day = date.fromisoformat(text)
            return datetime.combine(day, time.max if end_of_day else time.min, UTC)
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError("give a day or a time, such as 2025-01-31 or 2025-01-31T09:30Z") from None
