"""Prepare a home for `observatory up`."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from filelock import FileLock, Timeout

from app.domain.errors import InputError
from app.formats.writing import written_whole
from app.settings import CONFIG_NAME


@contextmanager
def lock_home(home: Path) -> Iterator[None]:
    """Keep a second `up` out of this home."""
    lock = FileLock(home / "up.lock", blocking=False)
    try:
        home.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{home}: `observatory up` is already running for this home") from None
    except OSError as error:
        raise InputError(f"{home}: {error.strerror}; set OBSERVATORY_HOME to a folder") from None
    try:
        yield
    finally:
        lock.release()


def write_default_config(home: Path, *, bundled: bool) -> bool:
    """Write the default configuration if there is none, and say whether it did."""
    config = home / CONFIG_NAME
    new = not (config.exists() or config.is_symlink())
    if not bundled:
        bundle_marker(home).unlink(missing_ok=True)
    elif new:
        bundle_marker(home).touch()
    if new:
        with written_whole(config) as file:
            file.write(files("jobs").joinpath(CONFIG_NAME).read_bytes())
    return new


def bundle_marker(home: Path) -> Path:
    """There from before a new home has its configuration until it has the bundled record."""
    return home / "bundled-record.pending"
