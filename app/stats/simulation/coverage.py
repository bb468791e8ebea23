"""How often intervals hold the true value, and how wide they are."""

from collections.abc import Sequence
from statistics import fmean

from numpy.random import Generator
from scipy.special import expit

from app.domain.counts import Estimate
from app.stats.differences import compare_pairs
from app.stats.figures import ResultRow, Section
from app.stats.intervals import exact_interval, rate_interval, t95, wilson_interval
from app.stats.simulation.population import (
    MIRRORS,
    SAMPLES,
    declined_counts,
    offset_for,
    spread,
)
from app.stats.simulation.scoring import mean, share

_CLASS_SIZE = MIRRORS * SAMPLES
_RATES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
_CLASSES = (20, 30, 60, 120)


def intervals(rng: Generator, effort: float) -> Section:
    trials = max(1, round(4000 * effort))
    hits, widths = {}, {}
    for classes in _CLASSES:
        for rate in _RATES:
            samples = declined_counts(rng, trials, classes, rate)
            ours = [_rate_interval(counts) for counts in samples]
            hits[classes, rate] = _covers(ours, rate)
            widths[classes, rate] = _width(ours) / _width(list(map(plain_korn_graubard, samples)))

    rows = []
    for rate in _RATES:
        worst = min((sum(hits[classes, rate]), classes) for classes in _CLASSES)[1]
        label = f"Coverage at a rate of {rate:.0%} (lowest: {worst} classes)"
        rows.append(share(label, hits[worst, rate]))
    for label, common in (("10% and above", True), ("below 10%", False)):
        widest = max(width for (_, rate), width in widths.items() if (rate >= 0.1) == common)
        rows.append(mean(f"Width against Korn–Graubard, {label}", widest, "times"))

    few = [_rate_interval(counts) for counts in declined_counts(rng, trials, 8, 0.2)]
    naive = [
        wilson_interval(sum(counts), 60 * _CLASS_SIZE)
        for counts in declined_counts(rng, trials, 60, 0.2)
    ]
    rows += [
        share("Coverage of a rough interval: 8 classes, 20%", _covers(few, 0.2)),
        share("For comparison, Wilson over replies: 60 classes, 20%", _covers(naive, 0.2)),
        *(_paired(rng, max(1, trials // 4), classes) for classes in (20, 60)),
    ]
    note = (
        "Log-odds vary by class (SD 2.5) and by mirror (SD 1.5), with 6 mirrors and 5 samples. "
        "Each rate is tried with 20, 30, 60 and 120 classes, and the worst result is shown."
    )
    return Section("Intervals", note, tuple(rows))


def plain_korn_graubard(counts: Sequence[int]) -> Estimate:
    """The textbook interval for equal classes: the yardstick for width."""
    classes, total = len(counts), len(counts) * _CLASS_SIZE
    rate = sum(counts) / total
    variance = sum((count / _CLASS_SIZE - rate) ** 2 for count in counts) / classes / (classes - 1)
    if not variance:
        return exact_interval(rate, total)
    effective = rate * (1 - rate) / variance * (t95(total - 1) / t95(classes - 1)) ** 2
    return exact_interval(rate, min(total, effective))


def _paired(rng: Generator, trials: int, classes: int) -> ResultRow:
    """Two models at 10% and 20%, whose log-odds for a question have a correlation of 0.8."""
    first = spread(rng, trials, classes)
    second = 0.8 * first + 0.6 * spread(rng, trials, classes)
    shares = [
        rng.binomial(SAMPLES, expit(offset_for(rate) + odds)).reshape(trials, -1) / SAMPLES
        for rate, odds in ((0.1, first), (0.2, second))
    ]
    class_ids = [str(index // MIRRORS) for index in range(classes * MIRRORS)]
    found = [
        compare_pairs(
            list(zip(class_ids, one.tolist(), other.tolist(), strict=True)), classes * _CLASS_SIZE
        ).difference
        for one, other in zip(*shares, strict=True)
    ]
    return share(f"Coverage of a paired difference: {classes} classes", _covers(found, 0.1))


def _rate_interval(counts: Sequence[int]) -> Estimate:
    return rate_interval([(count, _CLASS_SIZE) for count in counts])


def _covers(estimates: Sequence[Estimate], truth: float) -> list[bool]:
    return [each.low <= truth <= each.high for each in estimates]


def _width(estimates: Sequence[Estimate]) -> float:
    return fmean(each.high - each.low for each in estimates)
