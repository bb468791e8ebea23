"""Notice when another version, host or fingerprint stands behind the same name."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from sqlalchemy import Connection

from app.domain.annotations import Topic
from app.domain.lines import upstream
from app.domain.rates import Edition
from app.domain.runs import Series
from app.formats.words import wording
from app.pipeline.publish.coding import Parser
from app.pipeline.publish.history import restated
from app.pipeline.publish.rating import counts_by
from app.stats.differences import paired_difference
from app.store.published.lines import comparable_with
from app.store.record import catalogue, served

_NAMED = 3


def newly_served(
    connection: Connection,
    series: Series,
    edition: Edition,
    earlier: Sequence[Edition],
    parser: Parser,
) -> Iterator[tuple[Topic, str]]:
    """`earlier` are the line's last runs of this model name at this address, oldest first."""
    hosts, *before = (upstream(series, run.served["host"]) for run in (edition, *earlier))
    # Hosts spell one version in their own ways.
    named = [
        run
        for run, its in zip(earlier, before, strict=True)
        if run.served["served_model"] and not (hosts and its and set(hosts).isdisjoint(its))
    ]
    if versions := _new_versions(edition, named):
        old = _listed(named[-1].served["served_model"])
        effect = _difference(connection, series, edition, versions, named, parser)
        text = f"The provider now reports the model {_listed(versions)}, after {old}. {effect}"
        yield Topic.SERVED_MODEL, text
    if unseen := _unseen(hosts, before):
        yield (
            Topic.HOST,
            f"Replies came from a new host, {unseen}. It is compared only with itself.",
        )
    prints = (run.served["fingerprint"] for run in earlier)
    if unseen := _unseen(edition.served["fingerprint"], prints):
        yield Topic.FINGERPRINT, f"The provider reports a new fingerprint, {unseen}."


def _new_versions(edition: Edition, earlier: Sequence[Edition]) -> list[str]:
    """A return to an earlier version is news too, but not versions that keep taking turns."""
    if not earlier:
        return []
    names = [set(run.served["served_model"]) for run in earlier]
    known = names[-1].union(*(after - before for before, after in pairwise(names)))
    return [name for name in edition.served["served_model"] if name not in known]


def _unseen(values: Sequence[str], earlier: Iterable[Sequence[str]]) -> str:
    seen = {value for run in earlier for value in run}
    return _listed([value for value in values if value not in seen]) if seen else ""


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(name[:100] for name in names[:_NAMED]) + more


def _difference(
    connection: Connection,
    series: Series,
    edition: Edition,
    versions: Sequence[str],
    earlier: Sequence[Edition],
    parser: Parser,
) -> str:
    """The new version's replies against the last complete run before it."""
    line = comparable_with(connection, series)
    before = [run for run in earlier if run.complete and run.series_id in line][-1:]
    cells = served.count_by(connection, edition.run_id, edition.parser_version, "served_model")
    # A run can straddle the switch. Failures and blocks name no version, and count with the new.
    after = counts_by(
        ((key, code), number)
        for (name, key, code), number in cells.items()
        if name in ("", *versions)
    )
    for run in restated(connection, before, line, series, parser) if edition.complete else ():
        questions = catalogue.questions_of(connection, series.set_id)
        if found := paired_difference(run.tally, after, questions):
            return (
                f"On the same {wording.plural(found.questions, 'question')}, "
                f"{wording.percent(found.first)} of replies declined on "
                f"{wording.day(run.observed_at)} and {wording.percent(found.second)} on "
                f"{wording.day(edition.observed_at)} ({wording.points(found.difference.value)} "
                f"points, 95% interval {wording.points_interval(found.difference)})."
            )
    return "The runs on either side cannot be compared."
