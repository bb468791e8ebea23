import numpy as np
import pytest

from app.stats.simulation.traffic import WORLDS, World, draw, power
from app.stats.traffic_changes import Step, TrafficHistory, find_steps


def steps(history, known=()):
    return list(find_steps(history, range(len(history.declined)), known))


def steady(days, tasks, share, conversations=125):
    size = np.full((days, tasks), float(conversations))
    return TrafficHistory(size * share, size)


@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
def test_a_quiet_quarter_raises_no_alert(world):
    assert steps(draw(np.random.default_rng(1), world, 90)) == []


def test_a_jump_in_one_of_two_tasks_is_found_on_its_date():
    assert power(np.random.default_rng(1), World(), 0.35, 10)[:2] == (1, 1)


def test_a_rollback_is_a_second_change_with_its_own_date():
    history = steady(40, 2, 0.05)
    history.declined[20:23, 1] *= 7
    assert steps(history) == [Step((1,), 20, 20), Step((1,), 23, 27)]
    assert steps(history, steps(history)) == []


def test_small_tasks_that_move_together_are_one_change():
    history = steady(40, 25, 0.05, conversations=4)
    history.declined[20:] *= 4
    assert [(step.tasks, step.first_after) for step in steps(history)] == [((), 20)]
