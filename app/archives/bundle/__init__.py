"""The bundled record: real runs that ship with the program, one gzipped file each.

A file's first line holds the target and the whole question set as they were when asked, so the
run keeps its series even after a built-in set is edited. The other lines are exchanges.
"""

import gzip
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from app.domain.errors import InputError
from app.domain.questions import Expected, Question, QuestionSet
from app.domain.replies import Reply
from app.formats.input.exchanges import from_record, to_record
from app.formats.input.records import read_jsonl
from app.questions import make_set
from app.settings import Target

FOLDER = Path(__file__).parent


@dataclass(frozen=True, slots=True)
class BundledRun:
    target: Target
    question_set: QuestionSet
    replies: list[Reply]

    @property
    def observed_at(self) -> datetime:
        return min(reply.asked_at for reply in self.replies)


def bundled_runs(folder: Path = FOLDER) -> Iterator[BundledRun]:
    for path in sorted(folder.glob("*.jsonl.gz")):
        head, *lines = (record for _, record in read_jsonl(path))
        found = make_set(
            head["set_name"],
            (Question(**q | {"expected": Expected(q["expected"])}) for q in head["questions"]),
        )
        if found.version != head["set_version"]:
            raise InputError(f"{path}: the questions are not those that were asked")
        replies = [from_record(line).reply for line in lines]
        yield BundledRun(Target.model_validate(head["target"]), found, replies)


def write_run(run: BundledRun, folder: Path = FOLDER) -> Path:
    """Add a run to the record. It must hold every planned reply, and each only once."""
    model, found = run.target.config, run.question_set
    questions = {question.id: question for question in found.questions}
    planned = [(key, sample) for key in questions for sample in range(model.samples)]
    if sorted((reply.question_id, reply.sample) for reply in run.replies) != sorted(planned):
        raise InputError(f"{len(run.replies)} replies are not the {len(planned)} planned")
    head = {
        "format": 1,
        "target": run.target.model_dump(mode="json", exclude_none=True),
        "set_name": found.name,
        "set_version": found.version,
        # Key points are no part of what was asked. The home's own key codes these replies.
        "questions": [
            {name: value for name, value in asdict(question).items() if name != "key_points"}
            for question in found.questions
        ],
    }
    temperature = run.target.temperature
    lines = [to_record(model.id, questions[r.question_id], r, temperature) for r in run.replies]
    content = "".join(f"{json.dumps(line)}\n" for line in (head, *lines))
    name = f"{run.observed_at:%Y%m%dT%H%M}-{model.id.replace('/', '_')}-{found.name}.jsonl.gz"
    (folder / name).write_bytes(gzip.compress(content.encode(), mtime=0))
    return folder / name
