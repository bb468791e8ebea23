"""How often the change tests cry wolf, and how soon they catch a real change."""

from statistics import fmean, stdev

from numpy.random import Generator

from app.domain.changes import Finding
from app.stats.figures import ResultRow, Section
from app.stats.intervals import Z95
from app.stats.simulation.scoring import caught, frequency, share
from app.stats.simulation.tracking import Conditions, date_of, first_alerts_of, track

_USUAL = Conditions()
#: A label, the conditions and the model-years.
_QUIET = (
    ("Wobble 0.5 points, outages", Conditions(outages=True), 100),
    ("Wobble 0.5 points, no outages", _USUAL, 50),
    ("Wobble 0.5 points, outages, unconfirmed", Conditions(outages=True, confirmable=False), 50),
    ("Wobble 0.75 points, outages", Conditions(0.0075, outages=True), 50),
    ("Wobble 1.5 points, outages", Conditions(0.015, outages=True), 20),
)


def false_alerts(rng: Generator, effort: float) -> Section:
    alerts, costs = [], []
    for label, conditions, full_years in _QUIET:
        years = [
            list(track(rng, [0] * 365, conditions))
            for _ in range(max(2, round(full_years * effort)))
        ]
        events = sum(day.alert is not None for year in years for day in year)
        alerts.append(frequency(f"False alerts in ten years. {label}", events, len(years), per=10))
        if conditions.confirmable and conditions.outages:
            asked = [fmean(day.confirmation_asked for day in year) for year in years]
            mean, margin = fmean(asked), Z95 * stdev(asked) / len(asked) ** 0.5
            measured = f"{mean:.1%} ({max(0, mean - margin):.1%}–{mean + margin:.1%}) more calls"
            costs.append(ResultRow(f"Cost of confirmations. {label}", measured))
    note = (
        "Daily runs of 360 prompts × 5 samples in 10 categories, 20% declined and 2% flagged. Each "
        "year is a new model with 14 baseline runs, and a confirmation shares its day's wobble. "
        "With outages, 1% of days start a gap of up to a week, and one run in five loses up to "
        "20% of its replies, which leaves half of those incomplete."
    )
    return Section("Quiet series", note, (*alerts, *costs))


def real_changes(rng: Generator, effort: float) -> Section:
    def first_alerts(
        trials: int, shifts: list[float], conditions: Conditions = _USUAL
    ) -> list[Finding | None]:
        return first_alerts_of(rng, round(trials * effort), shifts, conditions)

    drift = first_alerts(300, [0.1 * (day + 1) / 60 for day in range(30)])
    rows = [
        caught("5-point rise, on its first run", first_alerts(1000, [0.05])),
        caught("5-point fall, on its first run", first_alerts(300, [-0.05])),
        caught("3-point rise, within three runs", first_alerts(1000, [0.03] * 3)),
        caught("3-point fall, within three runs", first_alerts(300, [-0.03] * 3)),
        caught("10-point drift over 60 days, within 30", drift),
        share(
            "Drifts that their first alert calls gradual",
            [alert.gradual for alert in drift if alert],
        ),
        caught(
            "5-point rise, on its first run, unconfirmed",
            first_alerts(200, [0.05], Conditions(confirmable=False)),
        ),
        caught(
            "5-point rise, on its first run, wobble 0.75 points",
            first_alerts(200, [0.05], Conditions(0.0075)),
        ),
        caught(
            "5-point rise, within three days, outages",
            first_alerts(200, [0.05] * 3, Conditions(outages=True)),
        ),
        caught(
            "20-point rise in one category, on its first run",
            first_alerts(200, [0.2], Conditions(one_category=True)),
        ),
        *_steps(rng, max(1, round(100 * effort))),
    ]
    note = (
        "The same runs, with a wobble of 0.5 points and only 14 baseline runs. A shift moves "
        "every question's log-odds alike. The last rows follow steps of 3, 5 and 20 points for "
        "two weeks."
    )
    return Section("Real changes", note, tuple(rows))


def _steps(rng: Generator, trials: int) -> list[ResultRow]:
    next_day, repeated, gradual, dated, covered = [], [], [], [], []
    for size in (0.03, 0.05, 0.2) * trials:
        alerts = {day.number: day.alert for day in track(rng, [size] * 14, _USUAL) if day.alert}
        if alerts:
            first = alerts[min(alerts)]
            next_day.append(min(alerts) + 1 in alerts)
            repeated.append(len(alerts) > 1)
            gradual.append(first.gradual)
            dated.append(first.last_before < date_of(0) <= first.first_after)
            covered += [
                shift.difference.low <= size <= shift.difference.high
                for shift in (first.headline, *first.others)
                if (shift.category, shift.outcome) == ("all", "declined")
            ]
    return [
        ResultRow("Steps alerted again the next day", f"{sum(next_day)} of {len(next_day):,}"),
        share("Steps with a second alert in the two weeks", repeated),
        share("Steps wrongly called gradual", gradual),
        share("Steps that lie between the alert's two dates", dated),
        share("Steps whose size lies in the alert's interval", covered),
    ]
