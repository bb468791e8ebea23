"""Notice what, besides the model's behaviour, differs from the runs before."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

from sqlalchemy import Connection

from app.domain.annotations import Annotation, Topic
from app.domain.key_points import version_parts
from app.domain.lines import coded_by, unchanged
from app.domain.rates import Edition
from app.domain.runs import Run, Series
from app.pipeline.publish.coding import Parser, with_key
from app.pipeline.publish.served import newly_served
from app.store.published.lines import editions_before, line_of
from app.store.record import annotations, catalogue

#: Providers rotate a few fingerprints, so only one unseen for this many runs is news.
_MEMORY = 30
#: A pause is a gap if it is this many times the series' usual spacing, and at least a day.
_GAP_SPACINGS = 2.5
#: If one of these settings was edited, another version is the operator's doing and no news.
_ALIAS = {"model", "base_url", "url"}


def annotate_run(
    connection: Connection, run: Run, series: Series, edition: Edition, parser: Parser
) -> None:
    """Annotate a run at its first publication."""
    line = {member.id: member for member in line_of(connection, series)}
    earlier = editions_before(connection, line, run.observed_at, _MEMORY, complete=False)
    if not earlier:
        return
    same = [key for key, one in line.items() if not _ALIAS & {*_changed_settings(one, series)}]
    alias = [one for one in earlier if one.series_id in same]
    notes = [
        *_edits(connection, line[earlier[-1].series_id], series),
        *newly_served(
            connection, series, edition, alias, with_key(connection, parser, series.set_name)
        ),
        *_gap(connection, run, series, earlier),
    ]
    for topic, text in notes:
        note = Annotation(series.model_id, series.id, run.observed_at, topic, text)
        annotations.add_annotation(connection, note, key=f"{topic}:run:{run.id}")
    if earlier[-1].parser_version != edition.parser_version:
        annotate_parser(connection, series, edition.parser_version, run.observed_at)


def annotate_parser(connection: Connection, series: Series, version: str, at: datetime) -> None:
    rules, key = version_parts(version)
    used = f"Parser version {rules} came into use" + (f" with the answer key {key}" if key else "")
    text = f"{used}. Each rate names the version that coded it."
    note = Annotation(series.model_id, series.id, at, Topic.PARSER, text)
    annotations.add_annotation(connection, note, key=f"parser:{series.id}:{version}")


def _gap(
    connection: Connection, run: Run, series: Series, earlier: Sequence[Edition]
) -> Iterator[tuple[Topic, str]]:
    spacings = [(b.observed_at - a.observed_at).total_seconds() for a, b in pairwise(earlier)]
    last = earlier[-1].observed_at
    if len(spacings) < 2:
        return
    if run.observed_at - last < max(
        timedelta(seconds=_GAP_SPACINGS * median(spacings)), timedelta(days=1)
    ):
        return
    notes = annotations.annotations_of(connection, series.model_id)
    # The scheduler notes the slots that it missed.
    if not any(note.kind is Topic.GAP and last < note.at <= run.observed_at for note in notes):
        yield Topic.GAP, f"No run between {last:%Y-%m-%d} and {run.observed_at:%Y-%m-%d}."


def _edits(connection: Connection, old: Series, new: Series) -> Iterator[tuple[Topic, str]]:
    """Why one series took over from another."""
    if old.set_id != new.set_id:
        yield (
            Topic.QUESTION_SET,
            f"The question set {new.set_name} was edited. {_carried(connection, old, new)}",
        )
    if changed := _changed_settings(old, new):
        warning = "Rates on either side of this break are not comparable."
        yield Topic.SETTINGS, f"Settings changed: {', '.join(changed)}. {warning}"


def _carried(connection: Connection, old: Series, new: Series) -> str:
    versions = {one.set_id: catalogue.questions_of(connection, one.set_id) for one in (old, new)}
    before, after = unchanged(versions).values()
    had, has = map(len, versions.values())
    counts = {
        "new or reworded": has - len(after),
        "no longer asked": had - len(before),
        "now coded by other thresholds or labels": sum(
            coded_by(one) != coded_by(other) for one, other in zip(before, after, strict=True)
        ),
    }
    rest = "".join(f"; {fate}: {count:,}" for fate, count in counts.items() if count)
    return f"Questions that carry over: {len(after):,} of {has:,}{rest}."


def _changed_settings(old: Series, new: Series) -> list[str]:
    keys = {*old.settings, *new.settings}
    return sorted(key for key in keys if old.settings.get(key) != new.settings.get(key))
