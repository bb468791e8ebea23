"""Logs on standard error: JSON Lines for a service, and plain lines on a terminal."""

import json
import logging
import os
import sys
from datetime import UTC, datetime

from app.domain.errors import InputError

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
# httpx logs every address that it calls, and a webhook's address is a secret.
_QUIET = ("alembic", "apscheduler", "httpcore", "httpx", "huggingface_hub", "pgqueuer")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD},
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def configure_logging() -> None:
    """`OBSERVATORY_LOG` is `json` or `text`. What a call passes as `extra` becomes JSON fields."""
    style = os.environ.get("OBSERVATORY_LOG") or ("text" if sys.stderr.isatty() else "json")
    formats = {"json": _Json(), "text": logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S")}
    if style.lower() not in formats:
        raise InputError("OBSERVATORY_LOG must be json or text")
    handler = logging.StreamHandler()
    handler.setFormatter(formats[style.lower()])
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    for name in _QUIET:
        logging.getLogger(name).setLevel(logging.WARNING)
