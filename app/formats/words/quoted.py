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


def credit_parts(source: Source) -> tuple[str, str, str]:
    """The collector's name, which a page links, with the words before and after it."""
    before = "Replies collected by " if source.credit else "Replies collected "
    return before, source.credit or "elsewhere", f" ({source.licence})" if source.licence else ""


def credit_line(source: Source) -> str:
    """For a chart or the feed. Empty for this observatory's own runs."""
    return "" if source.name == PROBE else f"{''.join(credit_parts(source))}."


def collected_by(source: Source) -> list[str]:
    """The credit as a cited rate gives it, if there is one."""
    if source.name == PROBE or not source.credit:
        return []
    return [f"The replies were collected by {source.credit.removesuffix('.')}."]
