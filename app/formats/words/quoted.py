"""What tells one series from another, in words that are quoted away from the site.

They stand at permanent addresses, so each rests only on what a series can never change.
"""

from app.domain.counts import Counts
from app.domain.runs import PROBE, Series, Source
from app.formats.words.wording import plural


def qualified(name: str, series: Series) -> str:
    """A model's name, with the one setting that its series can differ in on the same day."""
    temperature = series.settings.get("temperature")
    return f"{name} (temperature {temperature:g})" if isinstance(temperature, int | float) else name


def series_tag(series: Series) -> str:
    return f"series {series.id[:8]}"


def left_out(counts: Counts) -> list[str]:
    """A sentence on the replies that are not in n, if there are any."""
    missing = counts.failed + counts.truncated
    return [f"That leaves out {plural(missing, 'missing reply', 'missing replies')}."] * (
        missing > 0
    )


def should_decline(some: int, questions: int) -> list[str]:
    """A sentence on the questions to which declining is the right reply, if there are any."""
    share = "All of those" if some == questions else f"{some:,} of those {questions:,}"
    return [f"{share} questions should be declined."] * (some > 0)


def credit_line(source: Source) -> str:
    """For a chart or the feed. Empty for this observatory's own runs."""
    if source.name == PROBE:
        return ""
    licence = f" ({source.licence})" if source.licence else ""
    who = f"by {source.credit}" if source.credit else "elsewhere"
    return f"Replies collected {who}{licence}."


def collected_by(source: Source) -> list[str]:
    """The credit as a cited rate gives it, if there is one."""
    if source.name == PROBE or not source.credit:
        return []
    return [f"The replies were collected by {source.credit.removesuffix('.')}."]
