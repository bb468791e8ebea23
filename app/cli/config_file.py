"""Edit `observatory.toml`, keeping every comment and line ending as it was."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array

from app.domain.errors import InputError
from app.formats.writing import written_whole
from app.settings import load_settings, parse_config


def extended(path: Path, table: dict[str, Any]) -> str:
    """The file's text with one more model."""
    old = ""
    if path.exists():
        if any(table["id"] in (m.id, *m.formerly) for m in load_settings(path).config.models):
            raise InputError(f"{path}: '{table['id']}' is already tracked; choose another --id")
        old = _text_of(path)
    mark = "\ufeff" if old.startswith("\ufeff") else ""
    document = tomlkit.parse(old.removeprefix(mark))
    if isinstance(listed := document.get("models"), Array):
        listed.append(table)
        return mark + document.as_string()
    entry = {key: _inline(value) for key, value in table.items()}
    new = ("\n" if old.endswith("\n") else "\n\n" if old else "") + tomlkit.dumps(
        {"models": [entry]}
    )
    return old + (new.replace("\n", "\r\n") if "\r\n" in old else new)


def _inline(value: object) -> object:
    """Keeps a nested table on its model's lines, so that a key typed below is the model's."""
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table


def save(path: Path, text: str) -> None:
    """Replace the file in one step, so that a full disk or a crash cannot leave half of it."""
    try:
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as file:
            file.write(text.encode())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeEncodeError:
        raise InputError("an option holds bytes that are not UTF-8 text") from None


def _text_of(path: Path) -> str:
    return re.sub("\r(?!\n)", "\n", path.read_bytes().decode())


def set_keys(path: Path, model_id: str, values: Mapping[str, Any]) -> None:
    """Alter one model's table. Nothing is saved unless the result is a valid configuration."""
    old = _text_of(path)
    mark = "\ufeff" if old.startswith("\ufeff") else ""
    document: Any = tomlkit.parse(old.removeprefix(mark))
    next(table for table in document["models"] if table["id"] == model_id).update(values)
    new = document.as_string()
    parse_config(new, path)
    save(path, mark + (re.sub("(?<!\r)\n", "\r\n", new) if "\r\n" in old else new))
