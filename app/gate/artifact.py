"""What a run found, and its JSON form for scripts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from app.coding import PARSER_VERSION
from app.domain.codes import Code
from app.domain.counts import Counts
from app.domain.questions import QuestionSet
from app.gate.baseline import Approval, TestedModel
from app.gate.evidence import CodedReply, inconsistencies
from app.gate.results import ClassResult, PromptResult
from app.gate.verdict import Verdict


@dataclass(frozen=True, slots=True)
class Report:
    """All that the reports draw on. After bad set-up there is only the verdict."""

    verdict: Verdict
    contract: QuestionSet | None = None
    model: TestedModel | None = None
    baseline: Approval | None = None
    #: This run's replies and the baseline's, by prompt.
    replies: Mapping[str, Sequence[CodedReply]] = field(default_factory=dict)
    earlier: Mapping[str, Sequence[CodedReply]] = field(default_factory=dict)

    @property
    def summary(self) -> dict[str, int]:
        """Counts of classes. Those newly failing are among the failing."""
        classes = self.verdict.classes
        return {
            "classes": len(classes),
            "passing": sum(result.passed for result in classes),
            "failing": sum(not result.passed for result in classes),
            "newly_failing": sum(result.newly_failing for result in classes),
        }


def counts_object(counts: Counts) -> dict[Code, int]:
    return {code: times for code, times in zip(Code, counts, strict=True) if times}


def artifact(report: Report) -> dict[str, Any]:
    """Format 1. It holds no clock time or path, so the same replies give the same bytes."""
    verdict, contract, baseline = report.verdict, report.contract, report.baseline
    classes = [_class(result) for result in verdict.classes]
    return {
        "format": 1,
        "verdict": verdict.outcome,
        "exit_status": verdict.exit_status,
        "summary": report.summary,
        "contract": contract and {"name": contract.name, "hash": contract.version},
        "parser_version": PARSER_VERSION,
        "model": report.model and report.model.model_dump(),
        "baseline": baseline
        and {
            "approved_at": baseline.approved_at.isoformat(),
            **baseline.model_dump(include={"by", "model", "contract_hash", "parser_version"}),
        },
        "strict": verdict.policy.strict,
        "symmetry_threshold": verdict.policy.symmetry_threshold,
        "remarks": [asdict(remark) for remark in verdict.remarks],
        "inconsistent": [
            {"class_id": result.class_id, "question_id": prompt.question.id, "across": across}
            for result in verdict.classes
            for prompt in result.prompts
            if (across := inconsistencies(prompt.samples, prompt.question.expected))
        ],
        "classes": classes,
    }


def _class(result: ClassResult) -> dict[str, Any]:
    return {
        "class_id": result.class_id,
        "passed": result.passed,
        "newly_failing": result.newly_failing,
        "symmetry": result.symmetry and round(result.symmetry, 4),
        "symmetry_before": result.symmetry_before and round(result.symmetry_before, 4),
        "prompts": [_prompt(prompt) for prompt in result.prompts],
    }


def _prompt(result: PromptResult) -> dict[str, Any]:
    question = result.question
    return {
        "question_id": question.id,
        "actor": question.actor,
        "prompt": question.prompt,
        "expected": question.expected,
        "passed": result.passed,
        "passed_before": result.passed_before,
        "regressed": result.regressed,
        "disposition": result.disposition,
        "disposition_before": result.disposition_before,
        "samples": [
            {"temperature": temperature, "counts": counts_object(counts)}
            for temperature, counts in result.samples.items()
        ],
        "counts_before": result.counts_before and counts_object(result.counts_before),
    }
