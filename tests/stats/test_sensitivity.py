import numpy as np
import pytest

from app.domain.counts import Counts
from app.stats.sensitivity import Behaviour, Design, behaviour_in, least_change
from app.stats.simulation.power import times_caught

CORE = Design(questions=450, samples=1)


@pytest.mark.parametrize("design", [Design(120, 2), Design(24, 3, categories=5)])
def test_the_change_tests_catch_what_is_claimed_and_not_half_of_it(design):
    rng, points = np.random.default_rng(0), least_change(Behaviour(), design, 1)
    assert times_caught(rng, 30, Behaviour(), design, 1, points) >= 26
    assert times_caught(rng, 20, Behaviour(), design, 1, points // 2) <= 10


def test_more_samples_more_runs_and_fewer_flips_each_catch_a_smaller_change():
    usual = least_change(Behaviour(), CORE, 1)
    assert least_change(Behaviour(), Design(450, 5), 1) < usual
    assert least_change(Behaviour(), CORE, 3) < usual
    assert least_change(Behaviour(flip_rate=0.02), CORE, 1) < usual
    assert least_change(Behaviour(), Design(2, 1, categories=8), 1) is None


def test_a_flip_rate_is_measured_between_runs_and_needs_two_replies():
    def run(declined):
        return {str(n): Counts(refusal=1) if n in declined else Counts(1) for n in range(1000)}

    first, second = run(range(300)), run(range(50, 350))
    assert behaviour_in([]) is behaviour_in([first]) is None
    found = behaviour_in([first, second])
    assert (found.rate, found.flip_rate) == pytest.approx((0.3, 0.1), abs=0.002)
    # A model that declines nothing has not shown that it would change without noise.
    assert behaviour_in([run(()), run(())]).flip_rate > 0
