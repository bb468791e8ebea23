"""Replies that a run should have and has no row for. They are missing, like those that failed."""

from collections import Counter
from collections.abc import Iterator

from sqlalchemy import Connection

from app.domain.counts import Counts, Tally
from app.domain.questions import ALL
from app.domain.rates import Facet, slice_key
from app.domain.runs import Origin, Run
from app.stats.missing import usual_replies
from app.store.record import catalogue, gaps


def absent_in_all(tally: Tally, origin: Origin, planned: int) -> int:
    """An import plans questions, and one without a row lacks as many replies as the others have."""
    if origin is Origin.IMPORT:
        return max(0, planned - len(tally)) * usual_replies(tally)
    return max(0, planned - sum(map(sum, tally.values())))


def find_gaps(connection: Connection, run: Run, tally: Tally) -> tuple[Counter[str], list[str]]:
    """Absent replies by `slice_key`, and the ids of the questions that have no reply at all."""
    total = absent_in_all(tally, run.origin, run.planned)
    absent: Counter[str] = Counter()
    unasked = []
    if total:
        absent[slice_key(Facet.CATEGORY, ALL)] = total
        for key, labels, lacking in _lacking(connection, run, tally):
            for facet, name in zip(Facet, labels, strict=True):
                if name:
                    absent[slice_key(facet, name)] += lacking
            if key not in tally:
                unasked.append(key)
    return absent, unasked


def _lacking(
    connection: Connection, run: Run, tally: Tally
) -> Iterator[tuple[str, list[str], int]]:
    set_id = catalogue.get_series(connection, run.series_id).set_id
    if run.origin is Origin.IMPORT:
        # A log's set grows, and a run answers only for the questions that it had by then.
        usual = usual_replies(tally)
        for key, *labels in gaps.labelled_questions(connection, set_id, first=run.planned):
            if key not in tally:
                yield key, labels, usual
        return
    samples = run.planned // catalogue.count_questions(connection, set_id)
    for key, *labels in gaps.labelled_questions(connection, set_id):
        if (lacking := samples - sum(tally.get(key, Counts()))) > 0:
            yield key, labels, lacking
