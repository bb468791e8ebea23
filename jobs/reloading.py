"""Keep a running command in step with the configuration and the files that it names."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine

from app.domain.errors import InputError
from app.pipeline.probe import lifetimes
from app.pipeline.probe.scheduling import Probes, apply_config
from app.pipeline.probe.tracking import checked_probes, register_all
from app.questions.loader import locate_set
from app.settings import CONFIG_NAME, Settings, home_folder, load_settings
from jobs.outages import Outages

#: An edit must look the same twice, so that half a saved file is never put in force.
_POLL_SECONDS = 3.0
_log = logging.getLogger(__name__)

#: What tells one state of the files from another.
_Stamp = list[tuple[int, ...] | None]


@dataclass(frozen=True, slots=True)
class InForce:
    settings: Settings
    probes: Probes


class Configuration:
    """The home's files. Making one reads them, and raises `InputError` for any mistake."""

    current: InForce

    def __init__(self, *, schedules: bool = False, serves: bool = False) -> None:
        self._schedules, self._serves = schedules, serves
        self._path = home_folder() / CONFIG_NAME
        self._seen = self._tried = _stamp(self._path)
        self._read(load_settings())

    def _read(self, settings: Settings) -> None:
        if self._serves:
            settings.about()
        self._settings, self._probes = settings, checked_probes(settings)

    def put_in_force(self, engine: Engine) -> InForce:
        """Store what was last read. What can be refused is, before anything is stored."""
        if self._schedules:
            with engine.connect() as connection:
                lifetimes.check(connection, self._settings.config.models)
        probes = register_all(engine, self._probes)
        if self._schedules:
            apply_config(engine, probes, scheduler=True)
        self.current = InForce(self._settings, probes)
        return self.current

    def follow(
        self, engine: Engine, adopt: Callable[[InForce], object], stop: threading.Event
    ) -> None:
        """A service: hand each valid edit to `adopt`."""
        outages = Outages("configuration")
        while not stop.wait(_POLL_SECONDS):
            try:
                with outages.tolerated():
                    self.look(engine, adopt)
            except Exception:
                # No edit may bring down a site that was running.
                _log.exception("The edit could not be put in force")
                self._tried = self._seen

    def look(self, engine: Engine, adopt: Callable[[InForce], object]) -> None:
        """One poll. If the database is down, the edit stays to be tried by the next."""
        before, self._seen = self._seen, _stamp(self._path)
        if self._seen == self._tried or self._seen != before:
            return
        try:
            # By name, since a file that has gone missing is no wish to track nothing.
            self._read(load_settings(self._path))
            if _stamp(self._path) != self._seen:
                return
            current = self.put_in_force(engine)
            adopt(current)
        except InputError as error:
            _log.error("The edit is not in force, and the earlier configuration stays: %s", error)
        else:
            _log.info("The edited configuration is in force, with %d series", len(current.probes))
        self._tried = self._seen


def _stamp(path: Path) -> _Stamp:
    """Of the file and those that it names now, so that supplying a missing one is an edit too."""
    files = [path]
    with suppress(InputError):
        settings = load_settings(path)
        specs = {spec for model in settings.config.models for spec in model.questions}
        files += (locate_set(spec, settings.folder) for spec in sorted(specs))
        files += [settings.folder / about] if (about := settings.config.site.about) else []
    return list(map(_state_of, files))


def _state_of(file: Path) -> tuple[int, ...] | None:
    try:
        found = file.stat()
    except (OSError, ValueError):
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
