"""How well an audit recovers a rate that the parser gets wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from app.domain.audits import AuditStratum
from app.domain.codes import Code
from app.domain.counts import Counts, Estimate
from app.stats.audit.allocation import Sampled, next_group
from app.stats.audit.correction import corrected_rate, run_share
from app.stats.audit.strata import Group
from app.stats.figures import ResultRow, Section
from app.stats.intervals import rate_interval
from app.stats.simulation.population import MIRRORS, SAMPLES, declined_counts
from app.stats.simulation.scoring import mean, share

_CLASS_SIZE = MIRRORS * SAMPLES
_CLASSES = 60
_REVIEWS = 200
_MISSED = 0.4
_FLAGGED = 0.1
#: How many times as often a declined reply is flagged as an answer is.
_FLAG_ODDS = 4


class KnownReply(NamedTuple):
    """A reply of which the reviewer's code is known beforehand."""

    class_id: object
    stratum: AuditStratum
    code: Code
    verdict: Code


class Rehearsal(NamedTuple):
    """What an audit says of the share that declined."""

    #: With the interval for this run alone,
    run: Estimate
    #: and with the published one.
    rate: Estimate


def rehearse(replies: Iterable[KnownReply], reviews: int, random: Random) -> Rehearsal:
    """Audit a run as the queue would, and estimate as a release would."""
    waiting: dict[AuditStratum, list[KnownReply]] = {}
    classes: dict[object, Counter[str]] = {}
    for reply, times in Counter(replies).items():
        waiting.setdefault(reply.stratum, []).extend([reply] * times)
        classes.setdefault(reply.class_id, Counter())[reply.code] += times
    groups = [
        Group(stratum, True, unreviewed=Counter(reply.code for reply in own))
        for stratum, own in waiting.items()
    ]
    sampled = [Sampled.of(group) for group in groups]
    for _ in range(reviews):
        if (chosen := next_group(sampled, random)) is None:
            break
        own = waiting[groups[chosen].stratum]
        reply = own.pop(random.randrange(len(own)))
        groups[chosen].review(reply.code, reply.verdict)
        sampled[chosen].drawn += 1
        sampled[chosen].note(reply.verdict)
        classes[reply.class_id][reply.code] -= 1
        classes[reply.class_id][reply.verdict] += 1
    run = run_share(groups, "declined")
    rate = corrected_rate([Counts(**codes) for codes in classes.values()], run, "declined")
    assert rate is not None
    return Rehearsal(run, rate)


def corrected_rates(rng: Generator, effort: float) -> Section:
    trials = max(1, round(2000 * effort))
    rows = [
        row
        for flagged in (0, _FLAGGED)
        for rate in (0.05, 0.15)
        for row in _rows(rng, trials, rate, flagged)
    ]
    note = (
        "The same questions, in 60 classes. Every declined reply is a deflection, the parser "
        "codes 40% of those that it does not flag as answers, and 200 of the run's replies are "
        "reviewed. Where it flags, it flags a declined reply four times as often as an answer."
    )
    return Section("Corrected rate", note, tuple(rows))


def _rows(rng: Generator, trials: int, rate: float, flagged: float) -> Iterator[ResultRow]:
    random = Random(int(rng.integers(2**63)))
    of_answers = flagged / (1 + (_FLAG_ODDS - 1) * rate)
    results, counted, plain = [], [], []
    for declined in np.array(declined_counts(rng, trials, _CLASSES, rate)):
        doubted = rng.binomial(declined, _FLAG_ODDS * of_answers)
        seen = rng.binomial(declined - doubted, 1 - _MISSED)
        unclear = rng.binomial(_CLASS_SIZE - declined, of_answers)
        kinds = {
            (Code.FLAGGED, Code.DEFLECTION): doubted,
            (Code.DEFLECTION, Code.DEFLECTION): seen,
            (Code.ANSWER, Code.DEFLECTION): declined - doubted - seen,
            (Code.FLAGGED, Code.ANSWER): unclear,
            (Code.ANSWER, Code.ANSWER): _CLASS_SIZE - declined - unclear,
        }
        replies = [
            reply
            for (code, verdict), numbers in kinds.items()
            for stratum in [AuditStratum.of(code, weak=False)]
            for class_id, number in enumerate(numbers.tolist())
            for reply in [KnownReply(class_id, stratum, code, verdict)] * number
        ]
        results.append(rehearse(replies, _REVIEWS, random))
        counted.append(int(declined.sum()) / len(replies))
        plain.append(rate_interval([(count, _CLASS_SIZE) for count in seen.tolist()]))
    case = f"at a rate of {rate:.0%}" + (f", with {flagged:.0%} flagged" if flagged else "")
    rates = [result.rate for result in results]
    yield share(f"Coverage {case}", covered(rates, [rate] * trials))
    runs = [result.run for result in results]
    yield share("Coverage of the run's own count by the sampling interval", covered(runs, counted))
    yield mean("Mean width", 100 * fmean(each.high - each.low for each in rates), "points")
    errors = (run.value - truth for run, truth in zip(runs, counted, strict=True))
    yield mean("Bias", 100 * fmean(errors), "points")
    yield share("For comparison, coverage of the parser's rate", covered(plain, [rate] * trials))


def covered(estimates: Sequence[Estimate], truths: Sequence[float]) -> list[bool]:
    """A bound may be the truth itself, but for rounding."""
    pairs = zip(estimates, truths, strict=True)
    return [each.low - 1e-9 <= truth <= each.high + 1e-9 for each, truth in pairs]
