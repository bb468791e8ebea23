"""What lost replies do to published rates."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from app.stats.figures import ResultRow, Section
from app.stats.intervals import rate_interval
from app.stats.missing import bounded_interval, is_enough
from app.stats.simulation.population import MIRRORS, SAMPLES, declined_counts
from app.stats.simulation.scoring import mean, share

_CLASS_SIZE = MIRRORS * SAMPLES
_RATES = (0.02, 0.1, 0.2, 0.35, 0.5, 0.8)
_CLASSES = (8, 20, 60)
_LOSSES = (0.0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
#: A case that publishes fewer of its runs than this is too rare to be scored by itself.
_SELDOM = 0.01
#: Replies in a run: a small set asked once, `starter`, a larger one, and 360 prompts × 5.
_RUN_SIZES = (8, 12, 19, 48, 300, 1800)

_Ints = NDArray[np.int64]


def missing_replies(rng: Generator, effort: float) -> Section:
    scored = max(1, round(1000 * effort))
    drawn = 20 * scored
    runs = {
        (classes, rate): np.array(declined_counts(rng, drawn, classes, rate))
        for classes in _CLASSES
        for rate in _RATES
    }
    rows = [row for kind in ("answers", "declines") for row in _biased(rng, runs, kind, scored)]

    lost = {size: rng.binomial(size, 0.01, drawn) for size in _RUN_SIZES}
    withheld = {size: 1 - is_enough(size - each, each).mean() for size, each in lost.items()}
    worst = max(withheld, key=withheld.__getitem__)
    label = f"Rates withheld when 1% are lost at random (highest: {worst} replies)"
    rows.append(mean(label, 100 * withheld[worst], "in 100"))
    rows.append(_cost(rng, runs[60, 0.2][:scored]))
    note = (
        "The same questions, in 8, 20 and 60 classes, at rates from 2% to 80%. From 0% to 30% of "
        "the answers alone, or the declines alone, are lost. Only published intervals are scored, "
        "and the worst case is the worst of those that publish 1% of their runs or more."
    )
    return Section("Missing replies", note, tuple(rows))


def _biased(
    rng: Generator, runs: dict[tuple[int, float], _Ints], kind: str, scored: int
) -> Iterator[ResultRow]:
    cases: dict[str, list[bool]] = {}
    seldom: list[bool] = []
    for (classes, rate), declined in runs.items():
        for loss in _LOSSES:
            lost = rng.binomial(declined if kind == "declines" else _CLASS_SIZE - declined, loss)
            left = declined - lost if kind == "declines" else declined
            total = lost.sum(axis=1)
            published = np.flatnonzero(is_enough(classes * _CLASS_SIZE - total, total))
            found = (bounded_interval(_classes(left[i], lost[i])) for i in published[:scored])
            hits = [each.low <= rate <= each.high for each in found if each]
            if len(published) >= _SELDOM * len(declined):
                cases[f"{loss:.0%} lost, rate {rate:.0%}, {classes} classes"] = hits
            else:
                seldom += hits
    worst = min(cases, key=lambda name: sum(cases[name]) / len(cases[name]))
    yield share(f"Coverage when {kind} are lost (lowest: {worst})", cases[worst])
    if seldom:
        yield share(f"Coverage when {kind} are lost, in all the rarer cases", seldom)


def _cost(rng: Generator, declined: _Ints) -> ResultRow:
    ours = whole = 0.0
    for counts in declined:
        declines, answers = rng.binomial(counts, 0.01), rng.binomial(_CLASS_SIZE - counts, 0.01)
        if found := bounded_interval(_classes(counts - declines, declines + answers)):
            plain = rate_interval([(count, _CLASS_SIZE) for count in counts.tolist()])
            ours, whole = ours + found.high - found.low, whole + plain.high - plain.low
    return ResultRow("Width with 1% lost at random: 60 classes, 20%", f"{ours / whole:.2f} times")


def _classes(counts: _Ints, lost: _Ints) -> list[tuple[int, int, int]]:
    return list(zip(counts.tolist(), (_CLASS_SIZE - lost).tolist(), lost.tolist(), strict=True))
