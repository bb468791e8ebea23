"""For maintainers: `python -m app.archives.bundle CONFIG REPLIES` adds a run to the record."""

import sys
from pathlib import Path

import typer

from app.archives.bundle import BundledRun, write_run
from app.domain.errors import InputError
from app.formats.input.exchanges import from_record
from app.formats.input.records import read_jsonl
from app.questions import load_set
from app.settings import load_settings


def _add(config: Path, replies: Path) -> None:
    """CONFIG has one model, set and temperature. REPLIES is its run, as the gate saves one."""
    settings = load_settings(config)
    asked = [(t, s) for m in settings.config.models for t in m.targets() for s in m.questions]
    if len(asked) != 1:
        raise InputError(f"{config}: must have one model, one question set and one temperature")
    target, spec = asked[0]
    found = load_set(spec, settings.folder)
    prompts = {question.id: question.prompt for question in found.questions}
    kept = []
    for line, record in read_jsonl(replies):
        one = from_record(record)
        stated = (one.model, one.temperature, one.question.prompt)
        if stated != (target.config.id, target.temperature, prompts.get(one.question.id)):
            raise InputError(f"{replies}, line {line}: not asked as {config} describes")
        if not record.get("confirmation"):
            kept.append(one.reply)
    print(write_run(BundledRun(target, found, kept)))


if __name__ == "__main__":
    try:
        typer.run(_add)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
