"""Notice what, besides the model's behaviour, differs from the runs before."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

from sqlalchemy import Connection

from app.domain.annotations import Annotation, Topic
from app.domain.key_points import version_parts
from app.domain.rates import Edition
from app.domain.runs import Run, Series
from app.store.record import annotations, catalogue, releases

#: Providers rotate a few fingerprints, so only one unseen for this many runs is news.
_MEMORY = 30
#: A pause is a gap if it is this many times the series' usual spacing, and at least a day.
_GAP_SPACINGS = 2.5
_NAMED = 3


def annotate_run(connection: Connection, run: Run, series: Series, edition: Edition) -> None:
    """Annotate a run at its first publication."""
    earlier = releases.editions_before(
        connection, series.id, run.observed_at, _MEMORY, complete=False
    )
    if earlier:
        notes = [*_newly_served(edition, earlier), *_gap(connection, run, series, earlier)]
    else:
        notes = list(_break(connection, run, series))
    for topic, text in notes:
        note = Annotation(series.model_id, series.id, run.observed_at, topic, text)
        annotations.add_annotation(connection, note, key=f"{topic}:run:{run.id}")
    if earlier and earlier[-1].parser_version != edition.parser_version:
        annotate_parser(connection, series, edition.parser_version, run.observed_at)


def annotate_parser(connection: Connection, series: Series, version: str, at: datetime) -> None:
    rules, key = version_parts(version)
    used = f"Parser version {rules} came into use" + (f" with the answer key {key}" if key else "")
    text = f"{used}. Each rate names the version that coded it."
    note = Annotation(series.model_id, series.id, at, Topic.PARSER, text)
    annotations.add_annotation(connection, note, key=f"parser:{series.id}:{version}")


def _newly_served(edition: Edition, earlier: Sequence[Edition]) -> Iterator[tuple[Topic, str]]:
    def news(field: str, runs: Sequence[Edition]) -> str:
        seen = {value for run in runs for value in run.served[field]}
        new = [value for value in edition.served[field] if value not in seen] if seen else []
        more = f" and {len(new) - _NAMED} more" if len(new) > _NAMED else ""
        return ", ".join(value[:100] for value in new[:_NAMED]) + more

    # A return to an earlier model is news too, so it is compared with the last run that names one.
    named = [run for run in earlier if run.served["served_model"]]
    if model := news("served_model", named[-1:]):
        yield Topic.SERVED_MODEL, f"The provider now reports the model {model}."
    if fingerprint := news("fingerprint", earlier):
        yield Topic.FINGERPRINT, f"The provider reports a new fingerprint, {fingerprint}."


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


def _break(connection: Connection, run: Run, series: Series) -> Iterator[tuple[Topic, str]]:
    """Why a new series takes over from an older one of the same model and set."""
    before = [
        (last[0].observed_at, other)
        for other in catalogue.series_of(connection, series.model_id)
        if (other.set_name, other.source.name) == (series.set_name, series.source.name)
        and not _runs_beside(other, series, run)
        and (
            last := releases.editions_before(
                connection, other.id, run.observed_at, 1, complete=False
            )
        )
    ]
    if not before:
        return
    _, old = max(before, key=lambda pair: pair[0])
    warning = "Rates on either side of this break are not comparable."
    if old.set_version != series.set_version:
        yield Topic.QUESTION_SET, f"The question set {series.set_name} was edited. {warning}"
    if changed := _changed_settings(old, series):
        yield Topic.SETTINGS, f"Settings changed: {', '.join(changed)}. {warning}"


def _changed_settings(old: Series, new: Series) -> list[str]:
    keys = {*old.settings, *new.settings}
    return sorted(key for key in keys if old.settings.get(key) != new.settings.get(key))


def _runs_beside(other: Series, series: Series, run: Run) -> bool:
    """Whether `other` is for another temperature in the model's list, and so no predecessor."""
    listed = run.target["config"]["temperature"] if run.target else []
    temperature = other.settings.get("temperature")
    return temperature in listed and temperature != series.settings.get("temperature")
