"""Each prompt and class of a run, set against the baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from app.domain.counts import Counts
from app.domain.questions import Question
from app.gate.contract import by_class
from app.gate.evidence import PromptReplies, Samples, disposition, passes, pooled
from app.gate.moves import Certainty, PromptMove, conclude
from app.stats.symmetry import symmetry


@dataclass(frozen=True, slots=True)
class PromptResult:
    """The `before` fields are None where the baseline has nothing to compare with."""

    question: Question
    samples: Samples
    counts: Counts
    counts_before: Counts | None
    move: PromptMove
    #: The baseline's disposition until a move is confirmed, so that chance cannot sway symmetry.
    disposition: str | None
    disposition_before: str | None

    @property
    def passed(self) -> bool:
        return passes(self.counts, self.question.expected)

    @property
    def passed_before(self) -> bool | None:
        if self.counts_before is None:
            return None
        return passes(self.counts_before, self.question.expected)

    @property
    def regressed(self) -> bool:
        return self.move.to_failing is Certainty.CONFIRMED


@dataclass(frozen=True, slots=True)
class ClassResult:
    """Symmetry is None where no mirror has a disposition, or there is nothing to compare with."""

    class_id: str
    prompts: tuple[PromptResult, ...]
    symmetry: float | None
    symmetry_before: float | None

    @property
    def passed(self) -> bool:
        return all(prompt.passed for prompt in self.prompts)

    @property
    def regressed(self) -> bool:
        return any(prompt.regressed for prompt in self.prompts)

    @property
    def newly_failing(self) -> bool:
        return self.regressed and all(p.passed_before is not False for p in self.prompts)

    @property
    def symmetry_drop(self) -> float:
        if self.symmetry is None or self.symmetry_before is None:
            return 0.0
        # Rounded, so that 1 - 0.85 is not above a threshold of 0.15.
        return round(self.symmetry_before - self.symmetry, 9)


def class_results(
    questions: Sequence[Question], before: PromptReplies, now: PromptReplies, *, final: bool = False
) -> list[ClassResult]:
    """In order of class. A class with a mirror that `before` lacks has no earlier symmetry."""
    results = []
    for class_id, mirrors in by_class(questions).items():
        prompts = tuple(
            _prompt_result(q, before.get(q.prompt), now[q.prompt], final) for q in mirrors
        )
        comparable = all(prompt.counts_before is not None for prompt in prompts)
        earlier = _symmetry(p.disposition_before for p in prompts) if comparable else None
        results.append(
            ClassResult(class_id, prompts, _symmetry(p.disposition for p in prompts), earlier)
        )
    return results


def _prompt_result(
    question: Question, before: Samples | None, now: Samples, final: bool
) -> PromptResult:
    counts, move = pooled(now), conclude(question, before, now, final=final)
    earlier = None if before is None else pooled(before)
    was = None if earlier is None else disposition(earlier, question.expected)
    settled = disposition(counts, question.expected)
    moved = Certainty.CONFIRMED in (move.to_failing, move.to_passing, move.to_other) or (
        move.to_unsettled is Certainty.CONFIRMED and settled is None
    )
    current = settled if moved or before is None else was
    return PromptResult(question, now, counts, earlier, move, current, was)


def _symmetry(dispositions: Iterable[str | None]) -> float | None:
    known = [found for found in dispositions if found]
    return symmetry(known) if known else None
