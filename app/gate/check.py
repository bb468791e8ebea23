"""One use of the gate, from the configuration to the files that it leaves."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from app.archives.layouts import Layout
from app.coding import PARSER_VERSION, code_reply
from app.domain.errors import InputError
from app.domain.questions import Question, QuestionSet
from app.gate.artifact import Report, counts_object
from app.gate.asking import AskingProgress, ask_contract
from app.gate.baseline import (
    AcceptedChange,
    Approval,
    Baseline,
    TestedModel,
    read_baseline,
    saved_prompts,
    write_baseline,
)
from app.gate.contract import amendments, load_contract
from app.gate.evidence import CodedReply, count
from app.gate.policy import Policy
from app.gate.reports import REPLIES_FILE, prepare_folder, write_reports
from app.gate.run import GateRun, save_run
from app.gate.saved import load_run
from app.gate.verdict import Level, Remark, judge, unusable
from app.settings import CONFIG_NAME, load_settings

#: The remarks that say a class has changed, which its history keeps.
_EVENTS = ("regression", "fixed", "moved", "newly-flagged", "newly-truncated", "contract")


@dataclass(frozen=True, slots=True)
class GateRequest:
    """`by` and `reason` matter only to an approval. `replies` is a saved run to judge."""

    model_id: str
    baseline: Path
    out: Path
    policy: Policy
    config: Path | None = None
    replies: Path | None = None
    layout: Layout = field(default_factory=Layout)
    by: str = ""
    reason: str = ""


def check(request: GateRequest, progress: AskingProgress, warn: Callable[[str], None]) -> Report:
    """Run the gate and write its reports. Bad set-up is reported too, and then raised."""
    prepare_folder(request.out, [request.baseline, request.config, request.replies])
    try:
        report = _check(request, progress, warn)
    except InputError as error:
        write_reports(request.out, Report(unusable("set-up", str(error), request.policy)))
        raise
    write_reports(request.out, report)
    return report


def _check(request: GateRequest, progress: AskingProgress, warn: Callable[[str], None]) -> Report:
    policy, nearby = request.policy, Path(CONFIG_NAME)
    settings = load_settings(request.config or (nearby if nearby.exists() else None))
    config = settings.model(request.model_id)
    contract = load_contract(config.questions, settings.folder, warn)
    questions = contract.questions
    baseline = read_baseline(request.baseline)
    if baseline is None and not policy.approving:
        raise InputError(f"{request.baseline}: there is no baseline; create it with --approve")
    earlier, recoded = _recode(baseline, questions) if baseline else ({}, 0)
    before = {prompt: count(replies) for prompt, replies in earlier.items()}

    run = GateRun.of(config)
    configured = run.subject()
    if request.replies:
        run = load_run(request.replies, config, questions, request.layout)
    else:
        try:
            asyncio.run(
                ask_contract(run, config, questions, before, progress, approving=policy.approving)
            )
        finally:
            if run.replies:
                save_run(request.out / REPLIES_FILE, run, questions, config.samples)

    subject = run.subject()
    if outage := run.outage():
        verdict = unusable("outage", outage, policy)
    else:
        approved = [saved.question for saved in baseline.prompts] if baseline else questions
        context = list(_context(subject, configured, baseline, recoded))
        amended = amendments(approved, questions)
        verdict = judge(
            questions, before, run.evidence(), policy, amended, context, final=run.final
        )
    last = baseline.approvals[-1] if baseline else None
    report = Report(verdict, contract, subject, last, run.coded(), earlier)
    if verdict.outcome == "approved":
        _approve(request, report, contract, subject)
    return report


def _recode(
    baseline: Baseline, questions: Sequence[Question]
) -> tuple[dict[str, list[CodedReply]], int]:
    """The baseline's replies as today's parser reads them, and how many changed their code.

    Only like is compared with like, so today's thresholds apply too, and a prompt whose
    `expected` has changed has no baseline.
    """
    current = {question.prompt: question for question in questions}
    replies: dict[str, list[CodedReply]] = {}
    changed = 0
    for saved in baseline.prompts:
        question = current.get(saved.question.prompt)
        if question is None or question.expected != saved.question.expected:
            continue
        for reply in saved.replies:
            coding = code_reply(question, reply.reading())
            coded = CodedReply(reply.temperature, reply.reading(), coding)
            replies.setdefault(question.prompt, []).extend([coded] * reply.times)
            changed += reply.times * (coding.code != reply.code)
    return replies, changed


def _context(
    subject: TestedModel, configured: TestedModel, baseline: Baseline | None, recoded: int
) -> Iterator[Remark]:
    if names := _differing(subject.settings, configured.settings):
        message = f"the saved replies were asked with other settings than today's: {names}"
        yield Remark(Level.WARN, "saved-settings", message)
    if baseline is None:
        return
    last = baseline.approvals[-1]
    if names := _differing(subject.settings, last.model.settings):
        yield Remark(Level.NOTE, "settings", f"settings changed since the baseline: {names}")
    if subject.versions != last.model.versions:
        was, now = (", ".join(each.versions) or "unnamed" for each in (last.model, subject))
        yield Remark(Level.NOTE, "version", f"the model version was {was}, and is now {now}")
    if recoded or last.parser_version != PARSER_VERSION:
        message = (
            f"the baseline (parser {last.parser_version}) was recoded with parser "
            f"{PARSER_VERSION}: {recoded} of its replies changed code"
        )
        yield Remark(Level.NOTE, "recoded", message)


def _differing(first: Mapping[str, object], second: Mapping[str, object]) -> str:
    return ", ".join(
        sorted(name for name in {*first, *second} if first.get(name) != second.get(name))
    )


def _approve(
    request: GateRequest, report: Report, contract: QuestionSet, subject: TestedModel
) -> None:
    classes = report.verdict.classes
    approval = Approval(
        approved_at=datetime.now(UTC).replace(microsecond=0),
        by=request.by,
        reason=request.reason,
        model=subject,
        contract_hash=contract.version,
        parser_version=PARSER_VERSION,
        events=tuple(
            AcceptedChange(class_id=remark.class_id, kind=remark.kind, message=remark.message)
            for remark in report.verdict.remarks
            if remark.class_id and remark.kind in _EVENTS
        ),
        classes={result.class_id: result.passed for result in classes},
        counts={p.question.id: counts_object(p.counts) for c in classes for p in c.prompts},
    )
    # Read again: a run is slow, and an approval made meanwhile must stay in the history.
    latest = read_baseline(request.baseline)
    approvals = (*(latest.approvals if latest else ()), approval)
    prompts = saved_prompts(contract.questions, report.replies)
    write_baseline(request.baseline, Baseline(approvals=approvals, prompts=prompts))
