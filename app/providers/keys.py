"""Reading a key from the environment, and keeping it out of all that is stored."""

import os
import re

from app.domain.errors import InputError
from app.settings import ModelConfig

_MASK = b"[key]"
#: Such as `EMPTY` or `anything`. Masking one would spoil replies that hold it as a plain word.
_PLACEHOLDER = re.compile(r".{0,7}|[A-Za-z]{8,9}")


class Key:
    """One model's key, which is empty where the model needs none."""

    def __init__(self, config: ModelConfig) -> None:
        name = config.api_key_env
        self.value = os.environ.get(name, "").strip() if name else ""
        if name and not self.value:
            raise InputError(
                f"model '{config.id}': the environment variable {name} is not set. "
                f"Put the key in it: export {name}=..."
            )
        if not (self.value.isascii() and self.value.isprintable()):
            raise InputError(
                f"model '{config.id}': {name} holds a line break or a character that no key has"
            )
        self.is_secret = not _PLACEHOLDER.fullmatch(self.value)
        self._pattern = re.compile("".join(map(_spellings, self.value)).encode())

    def mask(self, body: bytes) -> bytes:
        return self._pattern.sub(_MASK, body) if self.value else body


def _spellings(character: str) -> str:
    """A character as it is, or as JSON (relayed twice at most) or a URL may escape it."""
    code = f"(?i:{ord(character):02x})"
    slashes = "" if character.isalnum() else r"\\{0,3}"
    return rf"(?:{slashes}{re.escape(character)}|\\\\?u00{code}|%{code})"
