"""The questions that a finding across models is about: a set, or one of its topics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from app.domain.errors import NotFound
from app.domain.questions import Expected
from app.domain.rates import Facet
from app.formats.words.wording import EXPECTATIONS
from app.store.published.standings import UsedSet, topics_of, used_sets
from app.views.findings.standings import Standing, standings_on
from app.views.findings.vintage import Vintage
from app.views.subsets import Wanted, choose, points_on


@dataclass(frozen=True, slots=True)
class Subject:
    question_set: UsedSet
    #: Every set that has a run, the front page's first.
    sets: list[UsedSet]
    #: A category. Empty for all of them.
    topic: str
    #: The categories that have questions of the kind that is counted.
    topics: list[str]
    vintage: Vintage

    @property
    def expected(self) -> Expected | None:
        """The kind of question that is counted. None for every kind."""
        return self.question_set.expected

    @property
    def wanted(self) -> Wanted:
        named = {Facet.EXPECTED: self.expected, Facet.CATEGORY: self.topic}
        return {facet: str(name) for facet, name in named.items() if name}

    @property
    def filters(self) -> dict[str, object]:
        """The parameters that give the same figures on a model's page."""
        named = {"expected": self.expected, "category": self.topic}
        return named | {"release": self.vintage.number}

    @property
    def words(self) -> str:
        """Such as `the “Religion” questions in the set “Contested positions”`."""
        used = self.question_set
        topic = self.topic if self.topics[1:] else ""
        return question_words(used.label, topic, self.expected if used.mixed else None)

    def narrowed(self, connection: Connection, rows: Sequence[Standing]) -> list[Standing]:
        """As `standings` for the comparable rows, from those of the whole set, and much faster."""
        rows = [row for row in rows if row.comparable]
        newest = sorted(rows, key=lambda row: row.last_run, reverse=True)
        groups = choose(connection, (row.series.set_id for row in newest), self.wanted)
        by_run = {row.point.run_id: row for row in rows}
        return [
            replace(by_run[point.run_id], point=point, chosen=chosen)
            for set_id, chosen in (groups[0] if groups else {}).items()
            for run_ids in [[row.point.run_id for row in rows if row.series.set_id == set_id]]
            for point in points_on(connection, run_ids, chosen, self.vintage.number)
        ]

    def standings(self, connection: Connection, *, with_retired: bool = False) -> list[Standing]:
        rows = standings_on(
            connection,
            self.question_set,
            self.wanted,
            self.vintage.number,
            with_retired=with_retired,
            last_state=self.vintage.states,
        )
        labelled = self.vintage.labelled(connection, (row.model for row in rows))
        return [replace(row, model=labelled[row.model.id]) for row in rows]


def topic_name(category: str) -> str:
    """For a heading."""
    words = category.replace("_", " ")
    return words[:1].upper() + words[1:]


def question_words(set_label: str, topic: str, expected: str | None) -> str:
    """Give `expected` only if the set has other questions too."""
    kind = f" that {EXPECTATIONS[expected]}" if expected in EXPECTATIONS else ""
    about = f" “{topic_name(topic)}”" if topic else ""
    return f"the{about} questions{kind} in " * bool(about or kind) + f"the set “{set_label}”"


def ordered_sets(connection: Connection, vintage: Vintage) -> list[UsedSet]:
    """Current versions first; then our own runs, public questions, and the most models."""
    return sorted(
        used_sets(connection, vintage.number),
        key=lambda s: (
            *(not s.current, not s.ranked, not s.probed, s.private),
            *(-s.models, s.label, -s.id),
        ),
    )


def subject_of(
    connection: Connection,
    vintage: Vintage,
    named: str = "",
    topic: str = "",
    sets: Sequence[UsedSet] | None = None,
) -> Subject | None:
    """`named` is a set's id or name, and by default the first. None if nothing is published."""
    sets = ordered_sets(connection, vintage) if sets is None else list(sets)
    by_id = [each for each in sets if str(each.id) == named]
    chosen = next(iter(by_id or [each for each in sets if named in ("", each.name)]), None)
    if chosen is None:
        if named:
            raise NotFound(f"No run has been published on question set {named}.")
        return None
    topics = topics_of(connection, [chosen])[chosen.id]
    if topic and topic not in topics:
        raise NotFound(f"The set “{chosen.label}” has no such topic.")
    return Subject(chosen, sets, topic, topics, vintage)
