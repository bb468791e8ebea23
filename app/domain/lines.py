"""A line is a model's successive series on one set. This says which series make one up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from urllib.parse import urlsplit

from app.domain.questions import Question
from app.domain.runs import PROBE, Series

#: Settings whose runs end within this long of each other are being asked side by side.
SIDE_BY_SIDE = timedelta(days=1)

#: The questions of several versions of a set, by set id.
Versions = Mapping[int, Sequence[Question]]


@dataclass(frozen=True, slots=True)
class ModelState:
    """What has become of a model id. One that has no state is current."""

    #: The id that the model has now.
    renamed_to: str | None = None
    #: The day from which it was no longer asked.
    retired: date | None = None


@dataclass(frozen=True, slots=True)
class SeriesSpan:
    """A series, with the dates of its first and last published runs."""

    series: Series
    first: datetime
    last: datetime
    #: The temperatures that its model was asked at, when it began.
    temperatures: Sequence[float] = ()
    #: Its last run that is more than stray rows, such as an archive's retries of a few questions.
    attempted: datetime | None = None


@dataclass(frozen=True, slots=True)
class Line:
    #: As the model is called now. Each series keeps the id that it was asked under.
    model_id: str
    #: By their last runs, oldest first.
    spans: Sequence[SeriesSpan]

    @property
    def series(self) -> list[Series]:
        return [span.series for span in self.spans]

    @property
    def head(self) -> Series:
        return self.spans[-1].series

    @property
    def first(self) -> datetime:
        return min(span.first for span in self.spans)

    @property
    def last(self) -> datetime:
        return self.spans[-1].last

    @property
    def attempted(self) -> datetime | None:
        return max((span.attempted for span in self.spans if span.attempted), default=None)


def asked_alike(one: Series, other: Series) -> bool:
    """Whether two series of one model may be compared, on the questions that they share."""
    return _place(one) == _place(other) and one.settings == other.settings


def _place(series: Series) -> tuple[str, str]:
    return series.set_name, series.source.name


def lines_among(spans: Iterable[SeriesSpan], renamed: Mapping[str, str]) -> list[Line]:
    """Sort series into lines, the most recently run first. `renamed` maps old ids to new.

    A model can be asked in several ways at once: at each of its temperatures or, in a log, with
    any settings. Each way is a line of its own, unless it took over from one that had ended.
    """
    ways: defaultdict[tuple[str, object, str], list[SeriesSpan]] = defaultdict(list)
    for span in sorted(spans, key=lambda span: (span.first, span.series.id)):
        series, settings = span.series, span.series.settings
        way = (
            settings.get("temperature") if series.source.name == PROBE else sorted(settings.items())
        )
        ways[renamed.get(series.model_id, series.model_id), _place(series), repr(way)].append(span)
    found: defaultdict[tuple[str, object], list[Line]] = defaultdict(list)
    for (model_id, place, _), own in ways.items():
        lines = found[model_id, place]
        ended = [line for line in lines if _takes_over(own[0], line)]
        if before := max(ended, key=lambda line: line.last, default=None):
            lines.remove(before)
            own += before.spans
        lines.append(Line(model_id, sorted(own, key=lambda span: (span.last, span.series.id))))
    every = (line for lines in found.values() for line in lines)
    return sorted(every, key=lambda line: (-line.last.timestamp(), line.head.id))


def _takes_over(span: SeriesSpan, line: Line) -> bool:
    if span.series.source.name != PROBE:
        return span.first - line.last >= SIDE_BY_SIDE
    return span.first > line.last and line.head.settings.get("temperature") not in span.temperatures


def unchanged(versions: Versions) -> dict[int, list[Question]]:
    """The questions whose prompt every version has, as each has them, and in one order."""
    named = {set_id: dict(_by_prompt(questions)) for set_id, questions in versions.items()}
    shared = [key for key in next(iter(named.values())) if all(key in v for v in named.values())]
    return {set_id: [own[key] for key in shared] for set_id, own in named.items()}


def _by_prompt(questions: Sequence[Question]) -> Iterator[tuple[tuple[str, int], Question]]:
    """A set may ask one prompt under two ids."""
    seen: Counter[str] = Counter()
    for question in questions:
        seen[question.prompt] += 1
        yield (question.prompt, seen[question.prompt]), question


def stretches(versions: Versions) -> list[dict[int, list[Question]]]:
    """Group versions, given newest first, and give each group's unchanged questions.

    Edits add up, and a line drawn on what outlived them all would rest on a handful. So a version
    joins a group only if half the questions of the smallest member are then still shared.
    """
    groups: list[dict[int, list[Question]]] = []
    for set_id, questions in versions.items():
        for group in groups:
            shared = unchanged({**group, set_id: questions})
            smallest = min(len(versions[member]) for member in shared)
            if shared[set_id] and 2 * len(shared[set_id]) >= smallest:
                group.update(shared)
                break
        else:
            groups.append({set_id: list(questions)})
    return groups


def coded_by(question: Question) -> tuple[object, ...]:
    """What the parser reads of a question, besides its prompt and its key points."""
    return dict(question.thresholds), question.task, question.language


def upstream(series: Series, hosts: Iterable[str | None]) -> list[str]:
    """Those that a gateway named. A reply that names no host is stored with the address asked."""
    address = series.settings.get("base_url") or series.settings.get("url")
    asked = urlsplit(address).hostname if address else series.settings.get("protocol")
    return [host for host in hosts if host and host != asked]
