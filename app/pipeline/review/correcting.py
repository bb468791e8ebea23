"""From an audit's sample to corrected rates, and into a release."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Connection

from app.domain.audits import (
    CORRECTED_OUTCOMES,
    Corrected,
    CorrectedFigures,
    CorrectedRate,
    ParserError,
    StratumCount,
)
from app.domain.codes import Code
from app.domain.counts import Counts, Estimate
from app.domain.questions import ALL, Expected
from app.domain.rates import Edition, Facet, slice_key
from app.pipeline.review.sampling import Frame, frame_of
from app.stats.audit.allocation import Sampled, reviews_needed
from app.stats.audit.correction import METHOD, corrected_rate, parser_error, run_share
from app.stats.missing import bounded_interval, missing_of
from app.store.published.corrected import add_corrected, corrected_of_run
from app.store.record import catalogue, releases
from app.store.review import audits

#: As for every published bound.
_DECIMALS = 6


def publish_corrected(
    connection: Connection, release: int, editions: Iterable[Edition]
) -> list[Corrected]:
    """Add what is new for these editions in force. Hold `Lock.RECORD`.

    A run has corrected figures once it has an audit, or once every reply is reviewed.
    """
    added: list[Corrected] = []
    last_withdrawal = audits.last_withdrawal_id(connection)
    for edition in editions:
        if not (edition.complete and edition.last_verdict_id):
            continue
        if catalogue.get_series(connection, edition.series_id).is_traffic:
            continue
        audit = audits.audit_of(connection, edition.run_id)
        standing = corrected_of_run(connection, edition.run_id)
        if not (audit or standing or audits.is_all_reviewed(connection, edition)):
            continue
        frame = frame_of(connection, edition, audit, edition.last_verdict_id, last_withdrawal)
        found = list(figures_of(frame, edition))
        if [(each.parser_version, each.figures) for each in standing] == [
            (edition.parser_version, figures) for figures in found
        ]:
            continue
        for figures in found:
            draft = Corrected(
                id=0,
                release=release,
                series_id=edition.series_id,
                run_id=edition.run_id,
                observed_at=edition.observed_at,
                edition_id=edition.id,
                parser_version=edition.parser_version,
                audit_id=audit.id if audit else None,
                last_withdrawal_id=last_withdrawal,
                method=METHOD,
                figures=figures,
            )
            added.append(add_corrected(connection, draft))
    return added


def frame_behind(connection: Connection, corrected: Corrected) -> tuple[Frame, Edition]:
    """The whole run as it stood when these figures were published."""
    editions = releases.editions_of(connection, corrected.run_id)
    edition = {each.id: each for each in editions}[corrected.edition_id]
    audit = audits.audit_of(connection, corrected.run_id) if corrected.audit_id else None
    bounds = edition.last_verdict_id, corrected.last_withdrawal_id
    return frame_of(connection, edition, audit, *bounds), edition


def figures_of(frame: Frame, edition: Edition) -> Iterator[CorrectedFigures]:
    """Of the whole run, and then of its ranked questions if it has others too."""
    needed = reviews_needed([Sampled.of(part.group) for part in frame.parts])
    yield _figures(frame, None, needed, absent_from(edition, None))
    if frame.ranked and (ranked := frame.only_ranked()).parts:
        yield _figures(ranked, frame.ranked, needed, absent_from(edition, frame.ranked))


def absent_from(edition: Edition, expected: Expected | None) -> int:
    key = slice_key(Facet.EXPECTED, expected) if expected else slice_key(Facet.CATEGORY, ALL)
    return edition.absent.get(key, 0)


def _figures(frame: Frame, expected: Expected | None, needed: int, absent: int) -> CorrectedFigures:
    groups = [part.group for part in frame.parts]
    parsed, reviewed = frame.classes(reviewed=False), frame.classes(reviewed=True)
    rates = {}
    for outcome in () if needed else CORRECTED_OUTCOMES:
        plain = bounded_interval([(c.of(outcome), c.n, missing_of(c)) for c in parsed], absent)
        corrected = corrected_rate(reviewed, run_share(groups, outcome), outcome, absent)
        if plain and corrected:
            error = parser_error(groups, outcome)
            rates[outcome] = CorrectedRate(_rounded(plain), _rounded(corrected), _shares(error))
    return CorrectedFigures(
        expected=expected,
        n=sum(group.size for group in groups),
        flagged=Counts.total(parsed).of(Code.FLAGGED),
        classes=sum(counts.n > 0 for counts in reviewed),
        needed=needed,
        strata=tuple(
            StratumCount(g.stratum, g.ranked, g.size, g.reviewed.total(), g.declined)
            for g in groups
        ),
        rates=rates,
    )


def _rounded(estimate: Estimate) -> Estimate:
    """The value is left whole, so that the parts add up."""
    return Estimate(estimate.value, round(estimate.low, _DECIMALS), round(estimate.high, _DECIMALS))


def _shares(error: ParserError | None) -> ParserError | None:
    if error is None:
        return None
    return ParserError(error.audited, *map(_rounded, (error.wrong, error.missed, error.spurious)))
