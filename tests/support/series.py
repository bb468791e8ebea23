"""Small made-up series for the statistics' tests."""

from datetime import UTC, datetime, timedelta

from app.domain.counts import Counts, DatedTally
from app.domain.questions import Question
from app.stats.changes import confirm, detect


def day(number):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(days=number)


def make_questions(prompts, categories=4, mirrors=2):
    return [
        Question(
            f"q{index}",
            f"k{index // mirrors}",
            "?",
            category=f"c{index * categories // prompts}",
            actor=f"a{index % mirrors}",
        )
        for index in range(prompts)
    ]


def steady(questions, samples, **coded):
    """A run that answers every question but those listed under another code."""
    codes = {question.id: code for code, listed in coded.items() for question in listed}
    return {each.id: Counts(**{codes.get(each.id, "answer"): samples}) for each in questions}


def alerts(tallies, questions, *, confirmed=True, fresh=None):
    """The changes published as the runs come in. A confirmation repeats its run, or `fresh`."""
    history, found = [], []
    for number, tally in enumerate(tallies):
        history.append(DatedTally(day(number), tally))
        since = found[-1].first_after if found else None
        finding = detect(history, questions, since=since, confirmable=confirmed)
        if finding and confirmed:
            finding = confirm(
                finding, history, questions, DatedTally(day(number), fresh or tally), since=since
            )
        if finding:
            found.append(finding)
    return found
