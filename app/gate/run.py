"""One run's replies: coding them, saving them, and reading them back."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from app.coding import code_reply
from app.domain.codes import Code
from app.domain.outages import OUTAGE, OUTAGE_REMEDY, Said, is_outage
from app.domain.questions import Question
from app.domain.replies import FAULTS, Kind, Reply, text_hash
from app.formats.input.exchanges import to_record
from app.gate.baseline import TestedModel
from app.gate.evidence import CodedReply, PromptReplies, count
from app.gate.files import write_whole
from app.settings import ModelConfig


@dataclass
class GateRun:
    """Replies by prompt, then by temperature and sample number."""

    model_id: str
    #: Those of `Target.identity`, without the temperature.
    settings: Mapping[str, Any]
    temperatures: list[float | None]
    replies: dict[str, dict[tuple[float | None, int], tuple[Reply, CodedReply]]] = field(
        default_factory=dict
    )
    #: Why asking ended early, if it did.
    stopped: str = ""
    #: Whether these are a team's own replies, which the gate cannot ask for again.
    final: bool = False
    _questions: dict[str, Question] = field(default_factory=dict)

    @classmethod
    def of(cls, config: ModelConfig) -> "GateRun":
        targets = config.targets()
        settings = without_temperature(targets[0].identity())
        return cls(config.id, settings, [target.temperature for target in targets])

    def add(self, question: Question, temperature: float | None, reply: Reply) -> None:
        """A second try at one sample takes the place of the first."""
        coded = CodedReply(temperature, reply.reading, code_reply(question, reply.reading))
        self._questions[question.prompt] = question
        self.replies.setdefault(question.prompt, {})[temperature, reply.sample] = reply, coded

    def ordered(self, prompt: str) -> list[tuple[Reply, CodedReply]]:
        found = self.replies.get(prompt, {})
        return [found[key] for key in sorted(found, key=lambda key: (str(key[0]), key[1]))]

    def coded(self) -> dict[str, list[CodedReply]]:
        return {prompt: [coded for _, coded in self.ordered(prompt)] for prompt in self.replies}

    def evidence(self) -> PromptReplies:
        return {prompt: count(replies) for prompt, replies in self.coded().items()}

    def subject(self) -> TestedModel:
        readings = {coded.reading for replies in self.coded().values() for coded in replies}
        versions = {
            f"{each.served_model} ({each.fingerprint})" if each.fingerprint else each.served_model
            for each in readings
            if each.served_model
        }
        settings = dict(self.settings)
        if temperatures := sorted(t for t in self.temperatures if t is not None):
            settings["temperature"] = temperatures
        return TestedModel(
            id=self.model_id,
            settings=dict(sorted(settings.items())),
            versions=tuple(sorted(versions)),
        )

    def outage(self) -> str:
        """Why the run cannot be judged, or nothing if every reply came from the model."""
        replies = [coded for each in self.coded().values() for coded in each]
        readings = [coded.reading for coded in replies]
        lost = [reading for reading in readings if reading.kind in FAULTS]
        if not lost:
            if self._is_notice():
                return f"{OUTAGE}. {OUTAGE_REMEDY}"
            notices = sum(coded.coding.code is Code.FAILED for coded in replies)
            words = f"{notices} of {len(replies)} replies are a service's notice. {OUTAGE_REMEDY}"
            return words if notices else ""
        fatal = [reading for reading in lost if reading.kind is Kind.FATAL]
        causes = dict.fromkeys(reading.detail for reading in fatal or lost)
        if len(causes) > 1:
            causes.pop(NOT_ASKED, None)
        cause = self.stopped or "; ".join(list(causes)[:3])
        return f"{len(lost)} of {len(readings)} replies did not arrive: {cause}"

    def _is_notice(self) -> bool:
        said = [
            Said(
                question.class_id,
                question.id,
                question.prompt,
                coded.reading.text,
                text_hash(coded.reading.text),
                coded.coding.code,
                coded.coding.choice is not None or coded.coding.stance is not None,
            )
            for question in self._questions.values()
            for _, coded in self.ordered(question.prompt)
        ]
        return is_outage(
            said,
            replies=len(said),
            questions=len({one.question_id for one in said}),
            classes=len({one.class_id for one in said}),
        )


#: The detail of a planned reply whose turn never came.
NOT_ASKED = "the run stopped first"


def without_temperature(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name != "temperature"}


def save_run(path: Path, run: GateRun, questions: Sequence[Question], samples: int) -> None:
    """Replies past the first `samples` are marked, since they would bias a published rate."""

    def lines() -> Iterator[str]:
        for question in questions:
            for reply, coded in run.ordered(question.prompt):
                heat = {} if coded.temperature is None else {"temperature": coded.temperature}
                record = to_record(run.model_id, question, reply, coded.temperature)
                record["confirmation"] = reply.sample >= samples
                record["settings"] = {**run.settings, **heat}
                yield json.dumps(record) + "\n"

    write_whole(path, lines())
