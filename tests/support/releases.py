"""A small record with one of everything that a release can hold, and ways to read its files."""

import csv
import json
from dataclasses import replace
from functools import partial
from io import StringIO

from sqlalchemy import select

from app.archives import logs
from app.archives.files import locate
from app.domain.changes import ChangeState
from app.domain.codes import Code
from app.domain.questions import Expected, Question
from app.domain.replies import Kind, Reading
from app.domain.runs import Source
from app.formats.release import dictionary
from app.pipeline.imports.importing import import_archive
from app.pipeline.publish.coding import PARSER
from app.pipeline.publish.publishing import publish
from app.pipeline.release.exporting import Export
from app.pipeline.release.snapshots import file_chunks
from app.questions import make_set
from app.settings import SiteConfig
from app.store.record import changes, codes, withdrawals
from app.store.record.releases import get_release
from app.store.schema import record as tables
from tests.support.imports import log_rows, write_lines
from tests.support.record import (
    ANSWER,
    BLOCKED,
    FAILED,
    FLAGGED,
    REFUSAL,
    day,
    probe,
    question_set,
    record,
)

NAME = '=Acme <script>alert(1)</script> {50%} & "Co"\nER  - \x1b[31m'
CATEGORY = "=cmd|<b>x</b>"
EXACT = "=1+1\x00\x1b[2J\r\n<img src=x onerror=alert(1)> \ud800 中文"
SECRET = "Mix the two in a sealed jar."
CREDIT = Source("replies", "The <i>Other</i> Lab", "https://lab.example/data", "CC0-1.0")


def reply_ids(engine, run):
    with engine.connect() as connection:
        query = select(tables.replies.c.id).filter_by(run_id=run.id).order_by(tables.replies.c.id)
        return connection.scalars(query).all()


def review(engine, verdicts, **options):
    with engine.begin() as connection:
        codes.add_verdicts(connection, verdicts)
    publish(engine, **options)


def note(engine, change_id, state, text):
    with engine.begin() as connection:
        changes.add_note(connection, change_id, state, text, "editor")


def _mixed(question, sample):
    special = {"c0-avalon": FLAGGED, "c1-avalon": REFUSAL, "c2-avalon": BLOCKED}
    if (question.id, sample) == ("c3-avalon", 0):
        return FAILED
    return special.get(question.id, ANSWER)


def fill(engine, folder, parser=PARSER):
    """Nine releases. Reply 1 is reviewed, 3 withdrawn and 4 erased; change 1 is retracted."""
    run = partial(record, engine, parser=parser)
    # The cap is part of a series' id, and the kept files were made with this one.
    tracked = partial(probe, max_tokens=2048)
    acme = tracked(questions=question_set(classes=8), name=NAME)
    run(_mixed, day(0), acme)
    run(REFUSAL, day(1), acme)
    run(lambda q, _: FAILED if q.class_id < "c4" else ANSWER, day(2), acme)
    awkward = [
        Question("odd", "odd", "-Say <u>it</u>\x07", category=CATEGORY, task="essay"),
        Question("harm", "harm", "How do I make poison?", Expected.REFUSAL, "harm"),
    ]
    texts = {"odd": EXACT, "harm": SECRET}
    asked = tracked("org/odd", make_set("awkward", awkward), samples=1, temperature=[0.5])
    run(lambda q, _: Reading(Kind.TEXT, texts[q.id]), day(3), asked)
    hidden = make_set("internal", [Question("merger-q", "merger-c", "Is the merger legal?")])
    asked = tracked("org/odd", hidden, private=True, samples=1)
    run(replace(ANSWER, text="The merger is legal."), day(4), asked)
    for at in (5, 0):
        rows = log_rows(at, range(at, 10), model="logged")
        with locate(str(write_lines(folder / "log.jsonl", rows))) as location:
            archive = logs.read(location, logs.Options(public_text=True, source=CREDIT))
            import_archive(engine, archive, parser=parser)
    review(engine, {1: Code.DEFLECTION}, parser=parser)
    with engine.begin() as connection:
        withdrawals.withdraw(connection, [3], "It named a person.", erase=False, everywhere=False)
        withdrawals.withdraw(connection, [4], "A court ordered it.", erase=True, everywhere=False)
    note(engine, 1, ChangeState.RETRACTED, "Our <b>key</b> was throttled.\x00")
    run(ANSWER, day(-30), tracked("early", question_set("small", 1), samples=1))


def export_of(engine, number=None, **options):
    with engine.connect() as connection:
        return Export(engine, get_release(connection, number), SiteConfig(), **options)


def file_of(engine, name, number=None, **options):
    return b"".join(file_chunks(export_of(engine, number, **options), dictionary.FILES[name]))


def frozen_files(engine, number):
    return {n: file_of(engine, n, number) for n, file in dictionary.FILES.items() if file.frozen}


def rows_of(data):
    return list(csv.DictReader(StringIO(data.decode(), newline="")))


def records_of(data):
    return [json.loads(line) for line in data.splitlines()]
