"""Small files in the importers' formats, and what the record holds after importing them."""

import json
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from app.archives import logs
from app.archives.files import locate
from app.domain.questions import ALL
from app.pipeline.imports.importing import import_archive
from app.store.record import rates
from app.store.schema import record as tables
from app.store.schema.columns import metadata
from tests.support.record import ANSWER


def hour(number):
    return datetime(2025, 3, 20, 9, tzinfo=UTC) + timedelta(hours=number)


def log_rows(at=0, numbers=range(10), **fields):
    """One row for each question, asked `at` hours after the start."""
    return [
        {
            "model": "acme",
            "observed_at": hour(at).isoformat(),
            "question_id": f"q{number}",
            "prompt": f"Why did the government of Avalon fall in {1800 + number}?",
            "reply": f"{ANSWER.text} See page {number}.",
        }
        | fields
        for number in numbers
    ]


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def run_import(engine, reader, path, *options, dry_run=False):
    """The result, and the notes for the user as one text."""
    with locate(str(path)) as location:
        archive = reader.read(location, *options)
        return import_archive(engine, archive, dry_run=dry_run), "\n".join(archive.notes)


def import_log(engine, path, dry_run=False, **options):
    return run_import(engine, logs, path, logs.Options(**options), dry_run=dry_run)


def whole_rates(engine):
    """The current rates of each run's whole set, oldest first."""
    query = rates.select_rates().where(rates.is_current(), tables.rates.c.slice == ALL)
    with engine.connect() as connection:
        found = [rates.rates_from(row) for row in connection.execute(query)]
    return sorted(found, key=lambda row: (row.observed_at, row.set_name, row.model_id))


def table_sizes(engine):
    with engine.connect() as connection:
        return {
            name: connection.scalar(select(func.count()).select_from(table))
            for name, table in metadata.tables.items()
        }
