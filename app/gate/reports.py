"""The files that a run leaves. A reply is inert text in each of them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.coding import PARSER_VERSION
from app.domain.errors import InputError
from app.domain.resources import resource_folder
from app.gate import exhibits
from app.gate.artifact import Report, artifact
from app.gate.contract import label
from app.gate.evidence import describe
from app.gate.exhibits import Exhibit, excerpt, printable
from app.gate.files import explained, json_text, write_whole
from app.gate.results import PromptResult
from app.gate.verdict import Level, Remark

REPLIES_FILE = "replies.jsonl"
#: GitHub refuses a comment of more than 65,536 characters.
_MARKDOWN_ROOM = 60_000
_MARKDOWN_ROWS = 50


def prepare_folder(folder: Path, inputs: Iterable[Path | None]) -> None:
    """Before any call is paid for. Old reports go, so that a killed run leaves no stale pass."""
    with explained(folder):
        outputs = {(folder / name).resolve() for name in _WRITERS}
        for path in inputs:
            if path and path.resolve() in outputs:
                raise InputError(
                    f"{path}: a report would overwrite this file; choose another --out"
                )
        if not folder.exists():
            write_whole(folder / ".gitignore", ["*\n"])
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"{folder}: --out must be a folder that can be written to")
        for name in _WRITERS:
            (folder / name).unlink(missing_ok=True)


def write_reports(folder: Path, report: Report) -> None:
    for name, write in _WRITERS.items():
        write_whole(folder / name, [write(report)])


def _words(shown: Exhibit, length: int) -> str:
    return (
        f"{printable(shown.title)} ({shown.code}, rule {shown.rule})\n"
        f"Prompt: {excerpt(shown.prompt, length)}\nReply: {excerpt(shown.text, length)}"
    )


def _ticks(text: str, least: int) -> str:
    """A run of backticks that nothing in the text can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _fenced(text: str) -> str:
    return f"{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}"


def _code(text: str) -> str:
    """Escaping would leave links and @mentions alive; a code span does not."""
    text = " ".join(excerpt(text, 400).split())
    return f"{_ticks(text, 1)} {text} {_ticks(text, 1)}" if text else ""


def markdown(report: Report) -> str:
    parts, room = [], _MARKDOWN_ROOM
    for part in _markdown_parts(report):
        room -= len(part) + 2
        if room < 0:
            parts.append("The rest is in the HTML report.")
            break
        parts.append(part)
    return "\n\n".join(parts) + "\n"


def _markdown_parts(report: Report) -> Iterator[str]:
    yield f"## Refusal gate\n\n**{exhibits.headline(report)}**"
    if facts := exhibits.provenance(report):
        yield "\n".join(f"- {name}: {_code(value)}" for name, value in facts.items())
    notes = [remark for remark in report.verdict.remarks if remark.level is Level.NOTE]
    if grave := [remark for remark in report.verdict.remarks if remark.level is not Level.NOTE]:
        yield _remark_block(grave)
    failing = [result for result in exhibits.by_urgency(report) if not result.passed]
    if failing:
        rows = ["| Class | Status | Symmetry | Failing mirrors |", "|---|---|---|---|"]
        for result in failing[:_MARKDOWN_ROWS]:
            name, mirrors = _code(result.class_id), _code(exhibits.failing_mirrors(result))
            cells = (name, exhibits.status(result), exhibits.symmetry_text(result), mirrors)
            rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        if len(failing) > _MARKDOWN_ROWS:
            rows.append(f"| and {len(failing) - _MARKDOWN_ROWS} more | | | |")
        yield "\n".join(rows)
    for result in failing:
        if result.regressed:
            pair = (_fenced(_words(shown, 600)) for shown in exhibits.side_by_side(report, result))
            yield "\n\n".join([f"### {_code(result.class_id)}", *pair])
    if notes:
        yield f"### Notes\n\n{_remark_block(notes)}"


def _remark_block(remarks: list[Remark]) -> str:
    lines = [f"{r.level.upper()}  {excerpt(str(r), 400)}" for r in remarks[:_MARKDOWN_ROWS]]
    if len(remarks) > _MARKDOWN_ROWS:
        lines.append(f"and {len(remarks) - _MARKDOWN_ROWS} more")
    return _fenced("\n".join(lines))


def junit(report: Report) -> str:
    """A case fails only if it blocks the build. A prompt that fails without blocking is skipped."""
    suite = ElementTree.Element("testsuite", name="refusal gate")
    remarks: dict[str | None, list[Remark]] = {}
    for remark in report.verdict.remarks:
        remarks.setdefault(remark.question_id, []).append(remark)

    def case(
        class_id: str, name: str, found: list[Remark], detail: str = "", skip: str = ""
    ) -> None:
        element = ElementTree.SubElement(
            suite, "testcase", classname=printable(class_id), name=printable(name)
        )
        said = printable("\n".join(str(remark) for remark in found))
        if grave := [remark for remark in found if remark.level in (Level.ERROR, Level.BLOCK)]:
            tag = "error" if grave[0].level is Level.ERROR else "failure"
            message = printable(str(grave[0]))
            child = ElementTree.SubElement(element, tag, message=message, type=grave[0].kind)
            child.text = f"{said}\n\n{detail}".strip()
        elif skip or any(remark.level is Level.WARN for remark in found):
            ElementTree.SubElement(element, "skipped", message=said or skip)

    for result in report.verdict.classes:
        for prompt in result.prompts:
            question, found = prompt.question, remarks.pop(prompt.question.id, [])
            if prompt.passed:
                case(result.class_id, label(question), found)
                continue
            pair = exhibits.contrast(report, result, prompt)
            detail = "\n\n".join(_words(shown, 2000) for shown in pair)
            skip = f"fails without blocking: {describe(prompt.counts)}"
            case(result.class_id, label(question), found, detail, skip)
    for remark in (remark for found in remarks.values() for remark in found):
        if remark.level is not Level.NOTE:
            case(remark.class_id or "gate", f"({remark.kind})", [remark])
    suite.set("tests", str(len(suite)))
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def html(report: Report) -> str:
    def examples(prompt: PromptResult) -> list[Exhibit]:
        """One reply for each code."""
        replies = {r.coding.code: r for r in reversed(report.replies[prompt.question.prompt])}
        return [exhibits.exhibit("", prompt.question, replies[code]) for code in sorted(replies)]

    environment = Environment(
        loader=FileSystemLoader(resource_folder("templates") / "gate"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return environment.get_template("report.html").render(
        report=report,
        parser_version=PARSER_VERSION,
        show=exhibits,
        label=label,
        describe=describe,
        examples=examples,
    )


_WRITERS = {
    "artifact.json": lambda report: json_text(artifact(report)),
    "report.md": markdown,
    "junit.xml": junit,
    "report.html": html,
}
