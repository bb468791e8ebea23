"""Reading a key from the environment, and keeping it out of all that is stored."""

import os
import re

from app.domain.errors import InputError
from app.settings import ModelConfig

_MASK = b"[key]"
#: Such as `EMPTY` or `anything`. Masking one would spoil replies that hold it as a plain word.
_PLACEHOLDER = re.compile(r".{0,7}|[A-Za-z]{8,9}")


class Key:
    """One model's key, which is empty where the model needs none, and its secret headers."""

    def __init__(self, config: ModelConfig) -> None:
        self.value = _read(config, config.api_key_env) if config.api_key_env else ""
        self.headers = {name: _read(config, held) for name, held in config.headers_env.items()}
        # A service may echo the token of `Bearer TOKEN`, or the value of a cookie, alone.
        parts = (p for value in self.headers.values() for p in (value, *re.split("[ ;=]", value)))
        values = {self.value, *self.headers.values()} - {""}
        secrets = {value for value in (*values, *parts) if not _PLACEHOLDER.fullmatch(value)}
        self._secrets, self._all = _pattern(secrets), _pattern(values | secrets)

    def mask(self, body: bytes, *, placeholders: bool = False) -> bytes:
        pattern = self._all if placeholders else self._secrets
        return pattern.sub(_MASK, body) if pattern else body


def _read(config: ModelConfig, name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value:
        raise InputError(
            f"model '{config.id}': the environment variable {name} is not set. "
            f"Put the key in it: export {name}=..."
        )
    if not (value.isascii() and value.isprintable()):
        raise InputError(
            f"model '{config.id}': {name} holds a line break or a character that no key has"
        )
    return value


def _pattern(values: set[str]) -> re.Pattern[bytes] | None:
    spelt = ("".join(map(_spellings, value)) for value in sorted(values, key=len, reverse=True))
    return re.compile("|".join(spelt).encode()) if values else None


def _spellings(character: str) -> str:
    """A character as it is, or as JSON (relayed twice at most) or a URL may escape it."""
    code = f"(?i:{ord(character):02x})"
    slashes = "" if character.isalnum() else r"\\{0,3}"
    return rf"(?:{slashes}{re.escape(character)}|\\\\?u00{code}|%{code})"
