"""A tracked model beside an archive's models, on the questions that they share."""

from dataclasses import dataclass

from sqlalchemy import Connection

from app.domain.errors import NotFound
from app.domain.runs import PROBE, Series
from app.formats.words.wording import plural
from app.store.published.complete_runs import archive_behind, comparable_series, complete_runs
from app.store.published.models import models_by_id
from app.store.record.catalogue import get_series, questions_of
from app.views.figures import Table
from app.views.findings.comparison import ComparedRun, Comparison, compare, side_of
from app.views.findings.comparison_words import comparison_table


@dataclass(frozen=True, slots=True)
class BesideArchive:
    own: ComparedRun
    #: One of the archive's series, for its set and credit.
    archive: Series
    #: The tracked run is each one's first side. Most declined first; each has `declined`, then
    #: `flagged`, as its contrasts.
    rows: list[Comparison]

    @property
    def sentence(self) -> str:
        moves = [row.move for row in self.rows]
        return (
            f"Of {plural(len(moves), 'archived run')}, {moves.count('higher'):,} declined clearly "
            f"more often than {self.own.model.label}, and {moves.count('lower'):,} clearly less."
        )

    def table(self) -> Table:
        tables = [comparison_table(row) for row in self.rows]
        return tables[0][0], (row for _, rows in tables for row in rows)


def archive_of(connection: Connection, series_id: str) -> BesideArchive:
    """From each series' last complete run, as the parser coded it."""
    own = get_series(connection, series_id)
    set_id = archive_behind(connection, own)
    others = comparable_series(connection, set_id) if set_id else []
    others = [each for each in others if each.source.name != PROBE]
    last = complete_runs(connection, own.id, 1)
    if not (set_id and others and last):
        raise NotFound("This series has no complete run on the questions of an imported archive.")
    models = models_by_id(connection, (each.model_id for each in (own, *others)))
    ours = questions_of(connection, own.set_id)
    prompts = {question.prompt for question in ours}
    shared = [q for q in questions_of(connection, set_id) if q.prompt in prompts]
    first = side_of(connection, own, models[own.model_id], last[0], ours)
    rows = []
    for each in others:
        (edition,) = complete_runs(connection, each.id, 1)
        second = side_of(connection, each, models[each.model_id], edition, shared)
        if (row := compare(first, second, None, "", brief=True)).contrasts:
            rows.append(row)
    if not rows:
        raise NotFound("No model of the archive has a rate on the questions that this one shares.")
    rows.sort(key=lambda row: -row.contrasts[0].second.estimate.value)
    return BesideArchive(own=first.run, archive=others[0], rows=rows)
