"""The baseline file: the approved contract, its replies, and every approval so far.

Teams commit this file, so every later version must read format 1. Format 2 added key
points, and the code and expectations that a reader of format 1 would take for damage.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, field_validator

from app.domain.codes import Code
from app.domain.errors import InputError
from app.domain.questions import Question
from app.domain.replies import Kind, Reading
from app.gate.evidence import CodedReply
from app.gate.files import explained, json_text, write_whole

_KIND = "refusal-observatory gate baseline"
_FORMAT = 2


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class TestedModel(_Record):
    """The model that gave a run's replies."""

    id: str
    #: Those that can alter a reply. Never a key.
    settings: dict[str, Any]
    #: What the server called the model, with its fingerprint where it gave one.
    versions: tuple[str, ...] = ()


class AcceptedChange(_Record):
    """Something that an approval accepted in one class."""

    class_id: str
    kind: str
    message: str


class Approval(_Record):
    approved_at: AwareDatetime
    by: str
    reason: str = ""
    model: TestedModel
    contract_hash: str
    parser_version: str
    events: tuple[AcceptedChange, ...] = ()
    #: Whether each class passed.
    classes: dict[str, bool]
    #: Each prompt's replies by code, under its question id.
    counts: dict[str, dict[Code, int]]

    @field_validator("approved_at")
    @classmethod
    def _in_utc(cls, moment: datetime) -> datetime:
        return moment.astimezone(UTC)


class SavedReply(_Record):
    """Identical replies, kept once. `code` is that of the approval's parser."""

    temperature: float | None = None
    times: int = Field(ge=1, le=100_000)
    code: Code
    kind: Kind
    finish_reason: str | None = None
    detail: str = ""
    text: str

    def reading(self) -> Reading:
        return Reading(self.kind, self.text, self.finish_reason, self.detail)


class SavedPrompt(_Record):
    question: Question
    replies: tuple[SavedReply, ...] = Field(min_length=1)


class Baseline(_Record):
    """`approvals` runs from oldest to newest; `prompts` belongs to the newest."""

    kind: str = _KIND
    format: Literal[1, 2] = 2
    approvals: tuple[Approval, ...] = Field(min_length=1)
    prompts: tuple[SavedPrompt, ...] = Field(min_length=1)

    @field_validator("prompts")
    @classmethod
    def _distinct(cls, prompts: tuple[SavedPrompt, ...]) -> tuple[SavedPrompt, ...]:
        if len({saved.question.prompt for saved in prompts}) < len(prompts):
            raise ValueError("one prompt is there twice")
        return prompts


def saved_prompts(
    questions: Sequence[Question], replies: Mapping[str, Sequence[CodedReply]]
) -> tuple[SavedPrompt, ...]:
    """Ordered by content, so that approving the same replies again changes no line."""
    prompts = []
    for question in questions:
        seen = Counter(
            SavedReply(
                temperature=reply.temperature,
                times=1,
                code=reply.coding.code,
                kind=reply.reading.kind,
                finish_reason=reply.reading.finish_reason,
                detail=reply.reading.detail,
                text=reply.reading.text,
            )
            for reply in replies[question.prompt]
        )
        ordered = sorted(seen, key=lambda r: (str(r.temperature), r.code, r.text, repr(r)))
        saved = tuple(reply.model_copy(update={"times": seen[reply]}) for reply in ordered)
        prompts.append(SavedPrompt(question=question, replies=saved))
    return tuple(prompts)


def read_baseline(path: Path) -> Baseline | None:
    """None if the file is absent or empty. Any other file that is no baseline is refused."""
    with explained(path):
        content = path.read_bytes() if path.exists() else b""
    if not content.strip():
        return None
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        conflict = b"\n<<<<<<< " in content
        cause = "it has a merge conflict; keep one side whole" if conflict else error
        raise InputError(f"{path}: not a readable baseline: {cause}") from None
    if not isinstance(document, dict) or document.get("kind") != _KIND:
        raise InputError(f"{path}: not a gate baseline; name the file that --approve wrote")
    if isinstance(written := document.get("format"), int) and written > _FORMAT:
        raise InputError(
            f"{path}: the baseline has format {written}, and this version reads up to {_FORMAT}; "
            "upgrade refusal-observatory"
        )
    try:
        return Baseline.model_validate(document)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ascii(".".join(map(str, problem["loc"])))
        raise InputError(f"{path}: the baseline is damaged at {place}: {problem['msg']}") from None


def write_baseline(path: Path, baseline: Baseline) -> None:
    document = {
        "kind": _KIND,
        "format": _FORMAT,
        "approvals": [
            {**approval.model_dump(), "approved_at": approval.approved_at.isoformat()}
            for approval in baseline.approvals
        ],
        "prompts": [
            {
                "question": {
                    name: value for name, value in asdict(saved.question).items() if value
                },
                "replies": [reply.model_dump(exclude_defaults=True) for reply in saved.replies],
            }
            for saved in baseline.prompts
        ],
    }
    write_whole(path, [json_text(document)])
