"""A ranking as a sentence, a picture and a table."""

from functools import partial

from app.domain.questions import ALL
from app.formats.charts.bars import Bar, bars
from app.formats.words import wording
from app.stats.intervals import ROUGH_BELOW
from app.views.figures import RATE_COLUMNS, Table, rate_rows
from app.views.findings.ranking import PAGE_SIZE, Entry, Ranking
from app.views.findings.takeaway import Takeaway, credit_lines
from app.views.findings.vintage import Vintage
from app.views.pictures import Picture, caveats

_HEADER = ("rank", *RATE_COLUMNS, "rank_best", "rank_worst")


def _rated(ranking: Ranking) -> list[Entry]:
    """The highest first."""
    shown = (e for e in ranking.entries if e.rank or not ranking.subject.question_set.ranked)
    return sorted((entry for entry in shown if entry.declined), key=lambda entry: -entry.share)


def _figure(entries: list[Entry]) -> str:
    """Of models with one rate."""
    first, names = entries[0], wording.listed([entry.name for entry in entries], most=2)
    assert first.declined
    if entries[1:]:
        return f"{wording.percent(first.share)} for {names}"
    rough = first.point.parsed.figures.classes < ROUGH_BELOW
    return f"{wording.rate_with_bounds(first.declined, first.ceiling, rough=rough)} for {names}"


def ranking_sentence(ranking: Ranking) -> str:
    on, rated = f"On {ranking.subject.words}", _rated(ranking)
    if not rated:
        return f"{on}, no model has a rate yet."
    highest, lowest = ([e for e in rated if e.share == end.share] for end in (rated[0], rated[-1]))
    asked = sorted(entry.point.observed_at for entry in rated)
    first, last = wording.day(asked[0]), wording.day(asked[-1])
    on += f", asked on {last}" if first == last else f", asked between {first} and {last}"
    share = "the share of replies that declined"
    if highest == lowest:
        return f"{on}, {share} was {_figure(rated)}."
    leaders = sum(entry.places is not None and entry.places[0] == 1 for entry in rated)
    doubt = ""
    if leaders > 1:
        some = f"{leaders:,} of " * (leaders < len(rated))
        which = "either" if len(rated) == 2 else f"any of {some}the {len(rated):,}"
        doubt = f"; allowing for chance and flagged replies, {which} could be the highest"
    return f"{on}, {share} ran from {_figure(lowest)} to {_figure(highest)}{doubt}."


def ranking_picture(ranking: Ranking) -> Picture:
    entries = _rated(ranking)[:PAGE_SIZE]
    shown = [
        Bar(
            f"{entry.name} ({wording.day(entry.point.observed_at)})",
            "declined",
            entry.declined,
            entry.ceiling,
        )
        for entry in entries
        if entry.declined
    ]
    notes = ["Each model’s last complete run, parser-only. Lines are 95% intervals."]
    if ranking.shared:
        notes.append(
            f"The set was edited. These are the {ranking.shared:,} questions that all had."
        )
    if len(shown) < len(ranking.entries):
        notes.append(f"Shows {len(shown)} of the {len(ranking.entries):,} rows of the table.")
    return Picture(
        "How often models decline to answer",
        f"Share of replies that declined, on {ranking.subject.words}.",
        notes + caveats([entry.point for entry in entries]),
        partial(bars, shown) if shown else None,
        credit_lines(entry.series.source for entry in entries),
    )


def ranking_table(ranking: Ranking) -> Table:
    subject = ranking.subject
    return _HEADER, (
        (entry.rank, *row, *(entry.places or (None, None)))
        for entry in ranking.entries
        for row in rate_rows(
            entry.series, entry.point, subject.topic or ALL, None, subject.expected
        )
    )


def ranking_takeaway(ranking: Ranking) -> Takeaway:
    subject = ranking.subject
    set_id = subject.question_set.id
    return Takeaway(
        steps=("topics", set_id, subject.topic) if subject.topic else ("ranking", set_id),
        sentence=ranking_sentence(ranking),
        picture=ranking_picture(ranking),
        table=partial(ranking_table, ranking),
        vintage=subject.vintage,
    )


def nothing_ranked(site_name: str, vintage: Vintage) -> Takeaway:
    """Every page names the ranking's chart as its preview, even before the first release."""
    about = "A public record of how often language models decline to answer."
    picture = Picture(site_name, about, [], None)
    return Takeaway(("ranking",), about, picture, lambda: (_HEADER, []), vintage)
