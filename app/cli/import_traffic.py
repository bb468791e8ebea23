"""`observatory import replies --traffic`."""

from collections.abc import Iterator

from rich.console import Console

from app.archives.files import locate
from app.archives.logs import Options
from app.archives.traffic import TrafficLog
from app.cli.layout_options import print_notes, print_preview
from app.cli.tables import print_table
from app.formats.words.wording import change_period, change_title, one_line, percent, plural
from app.pipeline.imports.traffic import ImportedTraffic, import_traffic
from app.stats.missing import is_enough, missing_of
from app.store.db.database import open_database


def run(path: str, options: Options, dry_run: bool) -> None:
    with Console(stderr=True).status("Opening") as status, locate(path) as location:
        log = TrafficLog(location, options)
        with open_database() as engine:
            result = import_traffic(engine, log, dry_run=dry_run, progress=status.update)
    if dry_run:
        rows = ((at, r.model, r.asked_at, r.prompt, r.reading) for at, r in result.first)
        print_preview(log.fields(), rows)
    if result.days:
        print_table(_table(result), "<<>>>>>>")
    for line in _summary(result, dry_run):
        print(one_line(line))
    print_notes(log.notes)


def _table(result: ImportedTraffic) -> Iterator[tuple[str, ...]]:
    yield "model", "day (UTC)", "new", "n", "declined", "rate", "escalated", "flagged"
    for day in result.days:
        counts, declined = day.counts, day.counts.of("declined")
        rate = percent(declined / counts.n) if is_enough(counts.n, missing_of(counts)) else "none"
        numbers = (day.added, counts.n, declined, rate, counts.escalated, counts.flagged)
        yield day.series.model_id, str(day.day), *map(str, numbers)


def _summary(result: ImportedTraffic, dry_run: bool) -> Iterator[str]:
    words = f"Read {plural(result.rows, 'row')}: "
    if result.added:
        words += f"{result.added:,} new, in {plural(len(result.days), 'run')} of a day"
        known = result.rows - result.added
        words += f", and {known:,} counted already." if known else "."
    else:
        words += "all imported already."
    if result.updated:
        words += f" News of {plural(result.updated, 'earlier hand-off')}."
    if dry_run:
        flagged = sum(day.counts.flagged for day in result.days)
        yield f"{words} {flagged:,} flagged for review. This was a dry run, so nothing was stored."
        return
    if not result.published:
        yield words + " Nothing new to publish." * (not result.updated)
        return
    yield f"{words} Published release {result.published.release.number}."
    for change in result.published.changes:
        title = change_title(change.model_id, change.finding)
        yield f"Change {change.id}: {title} {change_period(change.finding)}."
    for series_id in dict.fromkeys(day.series.id for day in result.days):
        yield f"On the site: /traffic/{series_id}"
