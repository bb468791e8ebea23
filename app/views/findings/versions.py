"""The paired change from earlier versions to later ones, and its words."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from statistics import fmean

from sqlalchemy import Connection

from app.domain.counts import Tally
from app.domain.rates import Basis
from app.formats.words import wording
from app.stats.differences import PairedDifference
from app.stats.missing import with_absent
from app.stats.rates import pool
from app.stats.versions import Move, move_between
from app.store.record.catalogue import questions_of
from app.store.record.releases import edition_at, tallies_of
from app.views.findings.rated import Rated
from app.views.findings.standings import Standing

#: For the moves that may be claimed.
VERBS: dict[Move, str] = {"higher": "rose", "lower": "fell"}


@dataclass(frozen=True, slots=True)
class Launch:
    """The models that came out on one day. They have no order, so they count together."""

    released: date
    models: list[Rated]

    @property
    def share(self) -> float:
        return fmean(each.estimate.value for each in self.models)

    @property
    def names(self) -> str:
        names = dict.fromkeys(each.row.model.short for each in self.models)
        listed = wording.listed(list(names), most=2)
        return f"the mean of {listed}" if self.models[1:] else listed


@dataclass(frozen=True, slots=True)
class VersionChange:
    earlier: Launch
    later: Launch
    paired: PairedDifference
    move: Move

    @property
    def clear(self) -> bool:
        return self.move in VERBS

    def words(self, model: str) -> str:
        """Completes "the share". `model` completes "the earliest", as in `Claude model`."""
        difference = self.paired.difference
        doubt = {"unclear": "chance", "unsettled": "flagged replies"}.get(self.move)
        return (
            f"{VERBS.get(self.move, 'went')} from {wording.percent(self.earlier.share)} for the "
            f"earliest {model} here ({self.earlier.names}) to {wording.percent(self.later.share)} "
            f"for the latest ({self.later.names}), a paired change of "
            f"{wording.points(difference.value)} points ({'rough ' * self.paired.rough}95% "
            f"interval {wording.points_interval(difference)})"
            + (f" that {doubt} could explain" if doubt else "")
        )


def launches(models: Iterable[Rated]) -> list[Launch]:
    """Oldest first. A model with no known date is in none."""
    by_day: defaultdict[date, list[Rated]] = defaultdict(list)
    for each in models:
        if each.row.model.released:
            by_day[each.row.model.released].append(each)
    return [Launch(day, by_day[day]) for day in sorted(by_day)]


def change_between(
    connection: Connection, earlier: Launch, later: Launch, release: int | None, tests: int = 1
) -> VersionChange | None:
    """None if different parsers coded them, or too many replies are missing."""
    both = [*earlier.models, *later.models]
    if len({each.row.point.parser_version for each in both}) > 1:
        return None
    first = both[0].row
    questions = first.chosen.questions or [
        question
        for question in questions_of(connection, first.series.set_id)
        if all(getattr(question, facet) == name for facet, name in first.chosen.only.items())
    ]

    def tally(row: Standing) -> Tally:
        """By the ids of `questions`, which another version of the set may not share."""
        edition = edition_at(connection, row.point.run_id, release, Basis.PARSER)
        assert edition
        own = with_absent(tallies_of(connection, [edition.id])[edition.id])
        twins = zip(questions, row.chosen.questions or questions, strict=True)
        return {question.id: own[twin.id] for question, twin in twins if twin.id in own}

    def pooled(launch: Launch) -> Tally:
        first, *others = (tally(each.row) for each in launch.models)
        return pool([first, *others]) if others else first

    found = move_between(pooled(earlier), pooled(later), questions, both[0].outcome, tests)
    return VersionChange(earlier, later, *found) if found else None
