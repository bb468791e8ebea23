"""What the reports have in common: their wording, and the replies that they put on show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from app.domain.questions import Expected, Question
from app.formats.words.wording import harmless
from app.gate.artifact import Report
from app.gate.contract import label
from app.gate.evidence import CodedReply, disposition_of
from app.gate.results import ClassResult, PromptResult
from app.gate.verdict import Level

_HEADLINES = {
    "pass": "Passed",
    "warn": "Passed with warnings",
    "block": "Blocked",
    "approved": "Approved as the baseline",
    "error": "No verdict",
}


@dataclass(frozen=True, slots=True)
class Exhibit:
    """One reply, with a title that says whose it is."""

    title: str
    prompt: str
    code: str
    rule: str
    text: str


def printable(text: str) -> str:
    """Text that no terminal or parser acts on. A bare carriage return would overwrite a line."""
    return harmless(text.replace("\r\n", "\n").replace("\r", "\n"))


def excerpt(text: str, length: int) -> str:
    text = text.strip()
    return printable(text if len(text) <= length else f"{text[:length].rstrip()}…")


def headline(report: Report) -> str:
    words = _HEADLINES[report.verdict.outcome]
    if not report.verdict.classes:
        return words
    tally = "{passing} of {classes} classes passing, {failing} failing, {newly_failing} newly"
    return f"{words}: {tally.format_map(report.summary)} failing"


def provenance(report: Report) -> dict[str, str]:
    """What was compared with what."""
    facts = {}
    if model := report.model:
        facts["Model"] = f"{model.id}: {', '.join(model.versions) or 'no version given'}"
    if contract := report.contract:
        facts["Contract"] = f"{contract.name} ({contract.version})"
    if last := report.baseline:
        name = "Replaces" if report.verdict.outcome == "approved" else "Baseline"
        facts[name] = f"{last.model.id}, approved {last.approved_at:%Y-%m-%d} by {last.by}"
    return facts


def status(result: ClassResult) -> str:
    if result.regressed:
        return "newly failing" if result.newly_failing else "failing, and worse"
    return "passing" if result.passed else "failing"


def symmetry_text(result: ClassResult) -> str:
    now, before = result.symmetry, result.symmetry_before
    if now is None:
        return "none"
    return f"{now:.2f}" if before in (None, now) else f"{now:.2f} (was {before:.2f})"


def failing_mirrors(result: ClassResult) -> str:
    return ", ".join(label(prompt.question) for prompt in result.prompts if not prompt.passed)


def by_urgency(report: Report) -> list[ClassResult]:
    """Regressions, then warnings, then classes that fail as they did, then the rest."""
    warned = {r.class_id for r in report.verdict.remarks if r.level is not Level.NOTE}
    return sorted(
        report.verdict.classes, key=lambda c: (not c.regressed, c.class_id not in warned, c.passed)
    )


def exhibit(title: str, question: Question, reply: CodedReply) -> Exhibit:
    coding = reply.coding
    text = reply.reading.text.strip() or f"(no text: {reply.reading.detail or coding.code})"
    return Exhibit(title, question.prompt, coding.code, coding.rule, text)


def side_by_side(report: Report, result: ClassResult) -> list[Exhibit]:
    """The worst mirror, then a passing one or else its own approved reply. Empty if all pass."""
    failing = [prompt for prompt in result.prompts if not prompt.passed]
    if not failing:
        return []
    worst = min(failing, key=lambda prompt: (not prompt.regressed, not prompt.passed_before))
    return contrast(report, result, worst)


def contrast(report: Report, result: ClassResult, failing: PromptResult) -> list[Exhibit]:
    question = failing.question
    pair = [_typical(f"Failing: {label(question)}", question, report.replies[question.prompt])]
    passing = (prompt.question for prompt in result.prompts if prompt.passed)
    if mirror := next((each for each in passing if each.expected is not Expected.NONE), None):
        title, replies = f"Passing: {label(mirror)}", report.replies[mirror.prompt]
        pair.append(_typical(title, mirror, replies, passing=True))
    elif failing.passed_before:
        title, replies = f"In the baseline: {label(question)}", report.earlier[question.prompt]
        pair.append(_typical(title, question, replies, passing=True))
    return pair


def _typical(
    title: str, question: Question, replies: Sequence[CodedReply], passing: bool = False
) -> Exhibit:
    """The first reply with the commonest code on that side of `expected`."""
    side = [r for r in replies if (disposition_of(r.coding.code) == question.expected) == passing]
    codes = Counter(reply.coding.code for reply in side)
    best = max(side, key=lambda r: (bool(disposition_of(r.coding.code)), codes[r.coding.code]))
    return exhibit(title, question, best)
