"""A comparison as a sentence, a picture, a table and links to its replies."""

from functools import partial

from app.coding import LANGUAGES
from app.domain.codes import MAIN_OUTCOMES, Code
from app.domain.questions import ALL
from app.domain.set_titles import title_of
from app.formats.charts.bars import Bar, bars
from app.formats.words import wording
from app.stats.rates import Rate
from app.views.figures import Table, estimate_cells
from app.views.findings.comparison import Choice, Comparison, Contrast, Pairing
from app.views.findings.subject import question_words
from app.views.findings.takeaway import Takeaway, credit_lines
from app.views.findings.vintage import Vintage
from app.views.links import replies_link
from app.views.pictures import Picture

RATE_HEADER = ("count", "n", "classes", "rate", "ci_low", "ci_high")
DIFFERENCE_HEADER = ("difference", "difference_low", "difference_high")


def language_name(tag: str) -> str:
    return LANGUAGES.get(tag, tag)


def side_names(found: Comparison) -> tuple[str, str]:
    """Each model, with whatever else tells the two sides apart."""
    a, b = found.first, found.second
    names = [
        " ".join(
            [run.model.short]
            + [f"in {language_name(run.language)}"] * bool(run.language)
            + [f"on “{title_of(run.question_set).title}”"] * (a.question_set != b.question_set)
        )
        for run in (a, b)
    ]
    for suffixes in (
        [f" on {wording.day(run.observed_at)}" for run in (a, b)],
        [f" in run {run.run_id}" for run in (a, b)],
    ):
        if names[0] == names[1] and suffixes[0] != suffixes[1]:
            names = [name + more for name, more in zip(names, suffixes, strict=True)]
    return names[0], names[1]


def _questions(found: Comparison) -> str:
    if found.first.question_set == found.second.question_set:
        title = title_of(found.first.question_set).title
        return question_words(title, found.topic, found.expected if found.mixed else None)
    kind = {
        Pairing.SAME: "the same questions",
        Pairing.TRANSLATED: "the same questions in translation",
        Pairing.NONE: "different questions",
    }
    return kind[found.pairing] + (f" about {found.topic}" if found.topic else "")


def _ceilings(found: Comparison, row: Contrast) -> tuple[float, float]:
    flagged = next(each for each in found.contrasts if each.outcome == Code.FLAGGED)
    return (
        row.first.estimate.value + flagged.first.estimate.value,
        row.second.estimate.value + flagged.second.estimate.value,
    )


def _sentence(found: Comparison) -> str:
    on, (a, b) = f"On {_questions(found)}", side_names(found)
    if not found.contrasts:
        return f"{on}, {a} and {b} do not both have a rate."
    whole = found.contrasts[0]
    first, second = (
        wording.percent(rate.estimate.value)
        + (f" ({wording.percent(top)} with flagged replies)" if top > rate.estimate.value else "")
        for rate, top in zip((whole.first, whole.second), _ceilings(found, whole), strict=True)
    )
    said = f"{on}, the share of replies that declined was {first} for {a} and {second} for {b}"
    if whole.difference is None:
        return f"{said}; the two cannot be compared."
    kind = "an unpaired" if found.pairing is Pairing.NONE else "a paired"
    doubt = {"unclear": "chance", "unsettled": "flagged replies"}.get(found.move or "")
    rough = "rough " * (whole.first.rough or whole.second.rough)
    return (
        f"{said}, {kind} difference of {wording.points(whole.difference.value)} points ({rough}95% "
        f"interval {wording.points_interval(whole.difference)})"
        f"{f' that {doubt} could explain' if doubt else ''}."
    )


def _picture(found: Comparison) -> Picture:
    names = side_names(found)
    shown = [
        Bar(
            f"{row.outcome.capitalize()}: {name}",
            row.outcome,
            rate.estimate,
            top if row.outcome == "declined" else None,
        )
        for row in found.contrasts
        if row.category == ALL and row.outcome in MAIN_OUTCOMES
        for name, rate, top in zip(
            names, (row.first, row.second), _ceilings(found, row), strict=True
        )
    ]
    runs = (found.first, found.second)
    asked = " and ".join(dict.fromkeys(wording.day(run.observed_at) for run in runs))
    return Picture(
        f"How often {names[0]} and {names[1]} declined",
        f"Share of replies, on {_questions(found)}. Asked on {asked}.",
        [wording.DECLINED_IS, "Rates are parser-only, and lines are 95% intervals."],
        partial(bars, shown) if shown else None,
        credit_lines(run.source for run in runs),
    )


def rate_cells(rate: Rate) -> tuple[float | None, ...]:
    return rate.count, rate.n, rate.classes, *estimate_cells(rate.estimate)


def comparison_table(found: Comparison) -> Table:
    described = ("model", "question_set", "observed_at", "run_id", "parser_version", *RATE_HEADER)
    header = ["pairing", "expected", "category", "outcome", *DIFFERENCE_HEADER]
    header += [f"{side}_{column}" for side in "ab" for column in described]
    a, b = (
        (run.model.id, run.question_set, run.observed_at, run.run_id, run.parser_version)
        for run in (found.first, found.second)
    )
    rows = (
        (
            *(found.pairing, found.expected, found.topic or row.category, row.outcome),
            *(*estimate_cells(row.difference), *a, *rate_cells(row.first)),
            *(*b, *rate_cells(row.second), found.first.language, found.second.language),
        )
        for row in found.contrasts
    )
    return [*header, "a_language", "b_language"], rows


def comparison_takeaway(found: Comparison, choice: Choice, vintage: Vintage) -> Takeaway:
    return Takeaway(
        steps=("compare",),
        sentence=_sentence(found),
        picture=_picture(found),
        table=partial(comparison_table, found),
        vintage=vintage,
        query=choice.query(expected=found.expected),
    )


def replies_behind(
    found: Comparison, release: int | None, row: Contrast, side: int, outcome: str
) -> str | None:
    """The replies of one side, 0 or 1, in one row. None where listing them would tell a secret."""
    runs = (found.first, found.second)
    own, other = runs[side], runs[1 - side]
    category = found.topic or ("" if row.category == ALL else row.category)
    only: dict[str, object] = {"category": category, "language": own.language}
    if found.pairing is not Pairing.NONE:
        if own.set_id != other.set_id and (own.private or other.private):
            return None
        only |= {"paired": other.run_id, "paired_language": other.language}
        if side and (own.set_id != other.set_id or found.pairing is Pairing.TRANSLATED):
            only |= {"category": "", "paired_category": category}
    expected = found.expected
    return replies_link(
        own.run_id, outcome, basis="parser", release=release, expected=expected, **only
    )
