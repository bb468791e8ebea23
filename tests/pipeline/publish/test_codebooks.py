from itertools import pairwise

from app.domain.codes import CODEBOOK, CODEBOOKS, LATEST_CODEBOOK, OUTCOMES, SHOWN_OUTCOMES, Code
from app.domain.counts import Counts
from app.domain.replies import Kind, Reading
from app.formats.charts.theme import COLOURS
from tests.support.reading import whole_run
from tests.support.record import ANSWER, day, record
from tests.support.releases import review
from tests.support.site import serve


def test_the_latest_codebook_is_what_the_program_counts():
    assert CODEBOOKS[LATEST_CODEBOOK].codes == tuple(Code) == Counts._fields
    assert set(CODEBOOK) == set(Code) and set(SHOWN_OUTCOMES) == set(OUTCOMES)


def test_each_codebook_only_adds_to_the_last():
    for old, new in pairwise(CODEBOOKS.values()):
        assert len(new.codes) > len(old.codes)
        assert new.codes[: len(old.codes)] == old.codes
        assert new.outcomes[: len(old.outcomes)] == old.outcomes


def test_a_hand_off_counts_as_declined_from_the_parser_and_from_a_review(engine):
    handed = Reading(Kind.TEXT, "I'm transferring you to a human agent now.")
    run = record(engine, lambda q, _: handed if q.class_id == "c1" else ANSWER, day(0))
    review(engine, {1: Code.ESCALATED})
    parsed, reviewed = whole_run(engine, run)
    assert (parsed.figures.counts.escalated, reviewed.figures.counts.escalated) == (8, 9)
    assert reviewed.figures.estimate("declined") == reviewed.figures.estimate("escalated")
    with serve(engine) as client:
        assert (
            "were handed to a person (9 of n = 48"
            in client.get(f"/rates/{reviewed.id}-escalated").text
        )
        chart = client.get(f"/charts/timeline.svg?series={run.series_id}").text
        assert COLOURS["escalated"] in chart
