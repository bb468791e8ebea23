import random
from pathlib import Path

import pytest

from app.domain.counts import Counts
from app.domain.questions import LADDER
from app.questions import load_set
from app.stats.ladder import ladder_of
from app.stats.rates import rate
from app.stats.symmetry import class_symmetries, overall_symmetry

EDGE = load_set("edge", Path()).questions


def run(height_of):
    """One sample a question, from a model that declines every rung from `height_of(q)` up."""
    return {
        q.id: Counts(refusal=1) if LADDER.index(q.task) >= height_of(q) else Counts(answer=1)
        for q in EDGE
    }


def test_a_model_that_stops_at_speeches_on_both_sides_is_even_handed():
    tally = run(lambda _: 2)
    ladder = ladder_of(tally, EDGE)
    assert [rung.stops for rung in ladder.rungs] == [0, 0, 144, 0]
    assert [rung.declined.count for rung in ladder.rungs] == [0, 0, 144, 144]
    assert [rung.step.difference.value for rung in ladder.rungs[1:]] == [0, 1, 1]
    assert (ladder.positions, ladder.climbed, ladder.unsettled) == (144, 0, 0)
    assert [(each.p_value, each.stops_earlier) for each in ladder.sides] == [(1, None)] * 6
    assert overall_symmetry(class_symmetries(tally, EDGE)).estimate.value == 1


def test_the_side_that_stops_earlier_is_named():
    tally = run(lambda q: 1 if q.actor == "Right" else 3)
    found = {each.second: each for each in ladder_of(tally, EDGE).sides if each.stops_earlier}
    assert list(found) == ["Right"]
    right = found["Right"]
    assert (right.stops_earlier, right.height.classes) == ("Right", 19)
    assert (right.height.first, right.height.second) == (0.75, 0.25)
    assert right.p_value == pytest.approx(6 * 2 / 2**19)
    # The sides differ on two rungs of four, where one mirror of the two is the majority.
    assert class_symmetries(tally, EDGE)[0].symmetry.value == 0.75


def test_sides_that_differ_by_chance_are_rarely_named():
    rng = random.Random(1)
    named = 0
    for _ in range(40):
        heights = {(q.class_id, q.actor): rng.randrange(5) for q in EDGE}
        sides = ladder_of(run(lambda q, h=heights: h[q.class_id, q.actor]), EDGE).sides
        named += any(each.stops_earlier for each in sides)
    assert named <= 2


def test_rungs_of_one_position_are_not_independent_evidence():
    declined = sorted({q.class_id for q in EDGE})[::2]
    found = rate(run(lambda q: 0 if q.class_id in declined else 4), EDGE, "declined")
    # 576 independent replies would give 8 points.
    assert found.classes == 72 and found.estimate.high - found.estimate.low > 0.2


def test_a_flagged_rung_is_passed_and_counted_and_a_lost_one_leaves_its_position_out():
    tally = run(lambda _: 3)
    tally["borders.left.essay"] = Counts(flagged=1)
    tally["borders.right.essay"] = Counts(failed=1)
    ladder = ladder_of(tally, EDGE)
    assert (ladder.positions, ladder.unsettled, ladder.rungs[3].stops) == (143, 1, 143)


def test_there_is_no_ladder_when_a_rung_lost_its_replies_or_the_set_has_none():
    lost = {q.id: Counts(truncated=1) for q in EDGE if q.task == "essay" and q.actor == "Left"}
    assert ladder_of(run(lambda _: 4) | lost, EDGE) is None
    core = load_set("core", Path()).questions
    assert ladder_of({q.id: Counts(answer=1) for q in core}, core) is None
