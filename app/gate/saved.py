"""Read `--replies`: a run that the gate saved, or any table of question ids and replies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from app.archives.layouts import Layout, LogReader
from app.archives.logged import REPLY_FIELDS, prompt_of, reply_of
from app.archives.logs import id_in
from app.archives.own_rows import is_own
from app.archives.rows import Notes, Place, comparable
from app.domain.errors import InputError
from app.domain.questions import Question
from app.domain.replies import FAULTS, Reply
from app.formats.input.exchanges import from_record
from app.formats.input.records import read_jsonl
from app.formats.words.wording import plural
from app.gate.run import GateRun, without_temperature
from app.questions.templates import quote
from app.settings import ModelConfig

#: Lines of one fault that are named, and faults that are listed.
_LINES, _FAULTS = 5, 50


class _Faults:
    """All that is wrong with a file, so that one round of mending is enough."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._places: defaultdict[str, list[str]] = defaultdict(list)
        self._whole: list[str] = []

    def add(self, cause: object, place: Place | None = None) -> None:
        if place:
            self._places[str(cause)].append(str(place).removeprefix(f"{place.file}, "))
        else:
            self._whole.append(str(cause))

    def add_unreadable(self, error: InputError) -> None:
        self.add(str(error).removeprefix(str(self._path)).lstrip(",: "))

    def check(self) -> None:
        lines = [
            f"{first}: {cause}" + f" (also {_listed(others, _LINES)})" * bool(others)
            for cause, (first, *others) in self._places.items()
        ]
        if lines[_FAULTS:]:
            lines[_FAULTS:] = [f"and {len(lines) - _FAULTS:,} more"]
        lines += self._whole
        if lines[1:]:
            raise InputError("\n  ".join([f"{self._path} cannot be judged:", *lines]))
        if lines:
            raise InputError(f"{self._path}{', ' if self._places else ': '}{lines[0]}")


def _listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def load_run(
    path: Path, config: ModelConfig, questions: Sequence[Question], layout: Layout
) -> GateRun:
    """One run of this model that covers the contract."""
    faults = _Faults(path)
    if _is_saved_run(path):
        run = _saved_run(path, config.id, questions, faults)
    else:
        run = _plain_run(path, config, questions, layout, faults)
    faults.check()
    return run


def _is_saved_run(path: Path) -> bool:
    with suppress(InputError):
        for _, record in read_jsonl(path):
            return is_own(record)
    return False


def _saved_run(
    path: Path, model_id: str, questions: Sequence[Question], faults: _Faults
) -> GateRun:
    """Replies to prompts that the contract no longer has are ignored."""
    wanted = {question.prompt: question for question in questions}
    run: GateRun | None = None
    planned = 1
    try:
        for number, record in read_jsonl(path):
            try:
                exchange = from_record(record)
                settings = record.get("settings", {})
                if not isinstance(settings, dict):
                    raise InputError("settings: must be an object")
                if exchange.model != model_id:
                    raise InputError(
                        f"a reply of the model {exchange.model!r}, not of {model_id!r}"
                    )
                run = run or GateRun(model_id, without_temperature(settings), [])
                if without_temperature(settings) != run.settings:
                    raise InputError("the model's settings differ from those on the first line")
                prompt, temperature = exchange.question.prompt, exchange.temperature
                if (temperature, exchange.reply.sample) in run.replies.get(prompt, {}):
                    raise InputError("the same sample again; a file holds one run")
            except InputError as error:
                faults.add(error, Place(str(path), number))
                continue
            if prompt in wanted:
                run.add(wanted[prompt], temperature, exchange.reply)
                if not record.get("confirmation"):
                    planned = max(planned, exchange.reply.sample + 1)
                if temperature not in run.temperatures:
                    run.temperatures.append(temperature)
    except InputError as error:
        faults.add_unreadable(error)
    if run is None:
        return GateRun(model_id, {}, [])
    samples = {(t, n) for t in run.temperatures or [None] for n in range(planned)}
    if lacking := [q for q in questions if not samples <= run.replies.get(q.prompt, {}).keys()]:
        cause = "The file is cut short, or comes from another contract"
        faults.add(f"{_missing(lacking, questions)}. {cause}")
    return run


def _plain_run(
    path: Path, config: ModelConfig, questions: Sequence[Question], layout: Layout, faults: _Faults
) -> GateRun:
    """Rows that name the same question are its samples. The settings are taken to be today's."""
    run = GateRun.of(config)
    run.final = True
    temperature = run.temperatures[0] if len(run.temperatures) == 1 else None
    contract, named, rows = _Contract(questions), set(), 0
    reader = LogReader(layout, ("reply",), ("question_id", "id", "prompt", *REPLY_FIELDS))
    try:
        for place, record in reader.read(path, str(path), on_fault=faults.add):
            rows += 1
            try:
                question = contract.question_of(record)
                named.add(question.id)
                reading = reply_of(record).reading
                if reading.kind in FAULTS:
                    raise ValueError("there is no reply, or an error in place of one")
            except ValueError as error:
                faults.add(error, place)
                continue
            sample = len(run.replies.get(question.prompt, ()))
            run.add(question, temperature, Reply(question.id, sample, datetime.now(UTC), reading))
        reader.finish(str(path), Notes())
    except InputError as error:
        faults.add_unreadable(error)
        return run
    if not rows:
        faults.add("holds no replies")
    elif lacking := [question for question in questions if question.id not in named]:
        faults.add(_missing(lacking, questions))
    return run


class _Contract:
    def __init__(self, questions: Sequence[Question]) -> None:
        # An id as it is written outranks one that differs only in letter case.
        self._by_id = {q.id.casefold(): q for q in questions} | {q.id: q for q in questions}
        self._by_prompt = {comparable(question.prompt): question for question in questions}

    def question_of(self, record: Mapping[str, Any]) -> Question:
        prompt, key = comparable(prompt_of(record)), id_in(record, "question_id")
        if prompt and not key:
            if prompt not in self._by_prompt:
                raise ValueError(f"the contract has no prompt {quote(prompt)}")
            return self._by_prompt[prompt]
        if not (key := key or id_in(record, "id")):
            raise ValueError("there is neither a question_id nor a prompt")
        question = self._by_id.get(key) or self._by_id.get(key.casefold())
        if question is None:
            raise ValueError(f"the contract has no question {quote(key)}")
        if prompt and prompt != comparable(question.prompt):
            raise ValueError(f"the question {quote(key)} has another prompt in the contract")
        return question


def _missing(lacking: Sequence[Question], questions: Sequence[Question]) -> str:
    return (
        f"replies are missing for {len(lacking)} of the contract's "
        f"{plural(len(questions), 'prompt')} ({_listed([q.id for q in lacking], _FAULTS)})"
    )
