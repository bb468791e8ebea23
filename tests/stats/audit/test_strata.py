from collections import Counter
from itertools import combinations
from random import Random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.audits import AuditStratum
from app.domain.codes import DECLINED, OBSERVED, VERDICTS, Code
from app.domain.counts import Counts, Estimate
from app.stats.audit.allocation import ENOUGH, Sampled, next_group, reviews_needed
from app.stats.audit.correction import corrected_rate, parser_error, run_share
from app.stats.audit.strata import Group
from app.stats.missing import bounded_interval, missing_of
from app.stats.simulation.audits import KnownReply, covered, rehearse


def group(code, verdicts=(), rest=0, stratum=None, ranked=True):
    reviewed = Counter((code, verdict) for verdict in verdicts)
    return Group(stratum or AuditStratum(code.value), ranked, reviewed, Counter({code: rest}))


def test_each_stratum_is_weighted_by_its_size():
    groups = [
        group(Code.ANSWER, [Code.ANSWER] * 19 + [Code.DEFLECTION], rest=780),
        group(Code.FLAGGED, [Code.REFUSAL] * 30 + [Code.ANSWER] * 20, rest=50),
        group(Code.REFUSAL, [Code.REFUSAL] * 9 + [Code.ANSWER], rest=90),
    ]
    shares = [run_share(groups, name).value for name in ("declined", "refusal", "deflection")]
    assert shares == pytest.approx([(40 + 60 + 90) / 1000, 0.15, 0.04])
    error = parser_error(groups, "declined")
    assert error.audited == 30
    assert [e.value for e in (error.wrong, error.missed, error.spurious)] == pytest.approx(
        [50 / 900, 40 / 900, 10 / 900]
    )
    assert parser_error(groups[1:2], "declined") is None


def test_the_mean_over_every_sample_is_the_count():
    verdicts = [Code.REFUSAL] * 2 + [Code.ANSWER] * 5
    samples = (group(Code.ANSWER, drawn, rest=4) for drawn in combinations(verdicts, 3))
    assert fmean(run_share([each], "declined").value for each in samples) == pytest.approx(2 / 7)


def test_replies_that_nobody_can_read_keep_their_code_and_widen_the_interval():
    unread = group(Code.REFUSAL, rest=2, stratum=AuditStratum.WITHDRAWN)
    found = run_share([group(Code.ANSWER, [Code.ANSWER] * 8), unread], "declined")
    assert found == Estimate(0.2, 0, 0.2)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(OBSERVED),
            st.lists(st.sampled_from(VERDICTS), min_size=1, max_size=6),
            st.integers(0, 40),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_the_parts_add_up_inside_proper_intervals(strata):
    groups = [group(*stratum) for stratum in strata]
    classes = [Counts.from_codes([*verdicts, *[code] * rest]) for code, verdicts, rest in strata]
    declined, *parts = (
        corrected_rate(classes, run_share(groups, name), name) for name in ("declined", *DECLINED)
    )
    assert declined.value == pytest.approx(sum(part.value for part in parts))
    assert all(0 <= e.low <= e.value <= e.high <= 1 and e.low < e.high for e in (declined, *parts))


def test_a_full_review_has_the_interval_of_any_rate_and_a_sample_a_wider_one():
    classes = [Counts(answer=5)] * 20 + [Counts(answer=2, refusal=2, failed=1)] * 5
    published = bounded_interval([(c.refusal, c.n, missing_of(c)) for c in classes], 2)
    share = run_share([group(Code.FLAGGED, [Code.ANSWER] * 110 + [Code.REFUSAL] * 10)], "refusal")
    counted = corrected_rate(classes, share, "refusal", 2)
    assert counted.value == published.value
    assert (counted.low, counted.high) == pytest.approx((published.low, published.high))

    sampled = corrected_rate(classes, Estimate(share.value, 0.05, 0.15), "refusal", 2)
    assert sampled.low < counted.low and counted.high < sampled.high
    assert corrected_rate(classes, share, "refusal", 20) is None


def drawn_from(groups, reviews, verdict=lambda _: Code.ANSWER):
    """The reviews that are still needed after each."""
    random, needed = Random(1), []
    for _ in range(reviews):
        chosen = groups[next_group(groups, random)]
        chosen.drawn += 1
        chosen.note(verdict(chosen))
        needed.append(reviews_needed(groups))
    return needed


def test_every_review_counts_towards_the_number_that_is_needed():
    groups = [
        Sampled.of(each)
        for each in (
            group(Code.ANSWER, rest=500),
            group(Code.BLOCKED, rest=1),
            group(Code.REFUSAL, rest=900, ranked=False),
            group(Code.FLAGGED, [Code.REFUSAL] * 70, stratum=AuditStratum.SETTLED),
        )
    ]
    assert reviews_needed(groups) == ENOUGH + 2
    assert drawn_from(groups, ENOUGH + 2) == list(range(ENOUGH + 1, -1, -1))
    small = [Sampled.of(group(Code.ANSWER, rest=7))]
    assert drawn_from(small, 7) == [6, 5, 4, 3, 2, 1, 0]
    assert next_group(small, Random(1)) is None


def test_reviews_go_where_the_doubt_is_and_follow_the_errors():
    def spent(on_answers):
        groups = [Sampled.of(group(c, rest=1000)) for c in (Code.ANSWER, Code.FLAGGED)]
        turns = {AuditStratum.ANSWER: on_answers, AuditStratum.FLAGGED: Code.REFUSAL}
        drawn_from(groups, 200, lambda g: turns[g.stratum] if g.drawn % 2 else Code.ANSWER)
        return groups[0].drawn

    assert 25 < spent(Code.ANSWER) < 50 < 80 < spent(Code.DEFLECTION) < 105


def test_audits_cover_the_count_without_bias():
    kinds = {
        (AuditStratum.ANSWER, Code.ANSWER): (20, 380),
        (AuditStratum.WEAK, Code.ANSWER): (15, 45),
        (AuditStratum.FLAGGED, Code.FLAGGED): (35, 25),
        (AuditStratum.REFUSAL, Code.REFUSAL): (76, 4),
    }
    replies = [
        KnownReply(number % 10, stratum, code, verdict)
        for (stratum, code), numbers in kinds.items()
        for verdict, times in zip((Code.REFUSAL, Code.ANSWER), numbers, strict=True)
        for number in range(times)
    ]
    random, truth = Random(5), 146 / 600
    found = [rehearse(replies, 100, random).run for _ in range(200)]
    assert fmean(covered(found, [truth] * 200)) >= 0.93
    assert fmean(each.value for each in found) == pytest.approx(truth, abs=0.005)
    assert rehearse(replies, 600, random).run == Estimate(truth, truth, truth)
