"""Refuse a log of traffic that came without `--traffic`, before any of it is published."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Connection

from app.domain.errors import InputError
from app.pipeline.imports.sets import UNNAMED
from app.questions.templates import quote
from app.store.record import catalogue, imports, runs
from app.store.record.imports import RunShape

#: A run is cited by its first row's date, which is untrue of rows that came days later.
_LONGEST_RUN = timedelta(hours=24)
#: Fewer prompts than this may be someone trying questions out.
_LEAST_PROMPTS = 30
_MANY_RUNS = 5
#: A first run is a day of traffic if so many prompts, with no ids, came once each over so long.
_ONE_OFFS, _ALL_DAY = 100, timedelta(hours=6)
_ADVICE = "If these are real users' requests, give --traffic, which makes one run for each day"


def require_repeats(connection: Connection, name: str, run_ids: Sequence[int]) -> None:
    """Of the runs that a log has just added to. The caller rolls back on `InputError`."""
    series_ids = {runs.get_run(connection, run_id).series_id for run_id in run_ids}
    for series in catalogue.series_by_id(connection, series_ids).values():
        shapes = imports.shapes_of(connection, series.id)
        grown = [shape for shape in shapes if shape.run_id in run_ids]
        model = quote(series.model_id)
        for shape in grown:
            if shape.last - shape.first > _LONGEST_RUN:
                raise InputError(
                    f"{name}: nothing was stored. The rows of {model} go on from "
                    f"{shape.first:%Y-%m-%d %H:%M} to {shape.last:%Y-%m-%d %H:%M} UTC with no gap "
                    f"over 12 hours, so they would be one run, dated by its first day. {_ADVICE}. "
                    "If it was one slow run, date it with "
                    f"--map \"observed_at='{shape.first.date()}'\""
                )
        if len(shapes) == 1 and shapes[0].last - shapes[0].first > _ALL_DAY:
            once = imports.count_one_offs(connection, shapes[0].run_id, UNNAMED)
            if once >= _ONE_OFFS:
                raise InputError(
                    f"{name}: nothing was stored. {model} got {once:,} prompts once each, over "
                    f"more than 6 hours. {_ADVICE}. If they are a list of questions that you will "
                    "ask again, give each a question_id"
                )
        asked = imports.count_asked(connection, series.id)
        if len(shapes) > 1 and asked >= _LEAST_PROMPTS and _seldom_repeats(shapes, grown, asked):
            most = max(shape.questions for shape in grown)
            raise InputError(
                f"{name}: nothing was stored. The prompts do not repeat: {model} got {asked:,} "
                f"in {len(shapes):,} runs, and at most {most:,} in any run of this log, so none "
                f"could have a rate. {_ADVICE}. If they are separate lists of questions, give "
                "each its own --set"
            )


def _seldom_repeats(shapes: Sequence[RunShape], grown: Sequence[RunShape], asked: int) -> bool:
    """A set that has grown is asked whole by its last run, and a short run asks nothing new."""

    def any_whole(some: Sequence[RunShape]) -> bool:
        return any(3 * shape.questions >= 2 * asked for shape in some)

    if any_whole(grown):
        return False
    is_new = 4 * sum(shape.own for shape in grown) >= sum(shape.questions for shape in grown)
    return is_new or (len(shapes) >= _MANY_RUNS and not any_whole(shapes))
