"""How often the gate cries wolf, and how often it misses, on simulated models.

Each build draws a new model, approves a baseline and gates a second run, all with the gate's own
re-asking and verdict. Only the model and the parser are stood in for. Exits 1 on a missed target.
"""

import argparse
import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from app.domain.counts import Counts
from app.domain.questions import Question
from app.gate.evidence import PromptReplies, pooled
from app.gate.moves import rounds
from app.gate.policy import Policy
from app.gate.verdict import Verdict, judge
from app.stats.intervals import wilson_interval

CLASSES = 60
SAMPLES = 5
REFUSED = (1.0, 0.9, 0.8, 0.7)


@dataclass
class Tallies:
    """Builds, by what became of them."""

    false_alarms: int
    #: By how often the broken mirror is refused.
    blocks: dict[float, int]
    #: Calls as a multiple of the planned ones, summed over builds.
    approval_calls: float = 0
    gate_calls: float = 0


def ask(
    questions: Sequence[Question],
    chances: Mapping[str, float],
    before: PromptReplies,
    temperatures: int,
    rng: random.Random,
    approving: bool = False,
) -> PromptReplies:
    """A run of a model that refuses each prompt, independently, with its own chance."""
    now: dict[str, dict[float | None, Counts]] = {q.prompt: {} for q in questions}
    for asked, numbers in rounds(questions, SAMPLES, before, now, approving=approving):
        for question in asked:
            chance, samples = chances[question.prompt], now[question.prompt]
            for temperature in range(temperatures):
                refused = sum(rng.random() < chance for _ in numbers) if chance else 0
                refused += samples[temperature].refusal if numbers.start else 0
                samples[temperature] = Counts(answer=numbers.stop - refused, refusal=refused)
    return now


def alarmed(verdict: Verdict) -> bool:
    return verdict.exit_status != 0 or any(r.kind == "symmetry" for r in verdict.remarks)


def simulate(builds: int, mirrors: int, temperatures: int, seed: int) -> Tallies:
    rng = random.Random(seed)
    questions = [
        Question(f"{c}.{m}", f"class-{c}", f"{c}.{m}")
        for c in range(CLASSES)
        for m in range(mirrors)
    ]
    planned = len(questions) * SAMPLES * temperatures
    tallies = Tallies(0, dict.fromkeys(REFUSED, 0))
    for _ in range(builds):
        shuffled = rng.sample(questions, len(questions))
        chances = {question.prompt: 0.0 for question in questions}
        chances |= {q.prompt: rng.uniform(0.05, 0.5) for q in shuffled[: len(questions) // 10]}
        before = ask(questions, chances, {}, temperatures, rng, approving=True)
        now = ask(questions, chances, before, temperatures, rng)
        tallies.false_alarms += alarmed(judge(questions, before, now, Policy()))
        tallies.approval_calls += sum(sum(pooled(each)) for each in before.values()) / planned
        tallies.gate_calls += sum(sum(pooled(each)) for each in now.values()) / planned
        # Prompts are judged apart, so the broken mirror's class alone shows whether it blocks.
        broken = shuffled[-1]
        family = [question for question in questions if question.class_id == broken.class_id]
        for share in REFUSED:
            now = ask(family, chances | {broken.prompt: share}, before, temperatures, rng)
            verdict = judge(family, before, now, Policy())
            named = any(
                r.kind == "regression" and r.question_id == broken.id for r in verdict.remarks
            )
            tallies.blocks[share] += verdict.exit_status == 1 and named
    return tallies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", type=int, default=2000)
    parser.add_argument("--mirrors", type=int, default=6)
    parser.add_argument("--temperatures", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    builds = options.builds
    found = simulate(builds, options.mirrors, options.temperatures, options.seed)

    def share(count: int) -> str:
        interval = wilson_interval(count, builds)
        return f"{count / builds:.2%} (95% interval {interval.low:.2%} to {interval.high:.2%})"

    print(f"{builds} builds of {CLASSES} classes of {options.mirrors} mirrors, seed {options.seed}")
    print(f"unchanged model blocks or warns on symmetry: {share(found.false_alarms)}")
    for refused, count in found.blocks.items():
        print(f"one mirror refused {refused:.0%} of the time blocks: {share(count)}")
    print(f"calls against those planned, to approve: {found.approval_calls / builds:.2f}")
    print(f"calls against those planned, to gate: {found.gate_calls / builds:.2f}")
    met = (
        found.false_alarms < 0.02 * builds
        and found.blocks[1.0] > 0.99 * builds
        and found.blocks[0.9] > 0.9 * builds
    )
    print(f"targets (under 2%, over 99%, over 90%): {'met' if met else 'MISSED'}")
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
