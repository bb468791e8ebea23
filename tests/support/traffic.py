"""Import a log of traffic."""

from app.archives.files import locate
from app.archives.logs import Options
from app.archives.traffic import TrafficLog
from app.pipeline.imports.traffic import import_traffic


def load_traffic(engine, path, dry_run=False, **options):
    """The result, and the notes for the user as one text."""
    with locate(str(path)) as location:
        log = TrafficLog(location, Options(**{"set_name": "traffic"} | options))
        return import_traffic(engine, log, dry_run=dry_run), "\n".join(log.notes)
