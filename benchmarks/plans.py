"""How often the change tests catch the changes that `estimate --budget` says they would."""

import argparse
from itertools import product

import numpy as np

from app.stats.sensitivity import Behaviour, Design, least_change
from app.stats.simulation.power import times_caught

MODELS = {
    "usual": Behaviour(),
    "steady": Behaviour(rate=0.2, flip_rate=0.03),
    "seldom declines": Behaviour(rate=0.03, flip_rate=0.03),
}
#: The shape of `core`, and of its middle category.
SCOPES = {"whole set": (450, 0), "category": (36, 11)}
SAMPLES_AND_RUNS = ((1, 1), (1, 3), (5, 1), (5, 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, trials = np.random.default_rng(options.seed), options.trials
    print("model, scope, samples, runs: points claimed, caught, caught at two thirds of the size")
    for model, scope, (samples, runs) in product(MODELS, SCOPES, SAMPLES_AND_RUNS):
        questions, categories = SCOPES[scope]
        case = MODELS[model], Design(questions, samples, categories), runs
        points = least_change(*case)
        assert points
        caught = times_caught(rng, trials, *case, points)
        smaller = times_caught(rng, trials // 4, *case, round(points * 2 / 3))
        shares = f"{caught} of {trials}, {smaller} of {trials // 4}"
        print(f"{model}, {scope}, {samples}, {runs}: {points}, {shares}", flush=True)


if __name__ == "__main__":
    main()
