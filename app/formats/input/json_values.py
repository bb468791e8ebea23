"""Objects from JSON Lines, from a JSON array, and from indented JSON, one at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from app.domain.errors import InputError
from app.formats.input.lines import MAX_BLANK_LINES, MAX_RECORD, ArrayPlace, Lines

Objects = Iterator[tuple[int, dict[str, Any]]]

_ADVICE = "JSON Lines has one whole {...} object on each line"
_TOO_DEEP = "the JSON is nested too deeply, or holds too long a number"
# Files joined end to end keep their byte-order marks.
_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()


def objects_by_line(lines: Lines) -> Objects:
    """JSON Lines, numbered by line."""
    for line in lines:
        if text := line.removeprefix("\ufeff").rstrip():
            yield lines.number, _object(text, lines)
            lines.next_record()
        else:
            lines.skip_record()


def _object(text: str, lines: Lines) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise lines.fault(
            f"not valid JSON ({error.msg}: column {error.colno}). {_ADVICE}"
        ) from None
    except (ValueError, RecursionError):
        raise lines.fault(_TOO_DEEP) from None
    if not isinstance(value, dict):
        raise lines.fault(f"not a JSON object. {_ADVICE}")
    return value


def objects_in_turn(lines: Lines, limit: int = MAX_RECORD) -> Objects:
    """Objects and arrays of objects, however they are laid out. An array is never held whole."""
    for number, value in enumerate(_Scanner(lines, limit).values(), 1):
        if not isinstance(value, dict):
            raise InputError(f"{lines.name}, item {number}: not a JSON object")
        yield ArrayPlace(number), value


class _Scanner:
    """Decodes one value at a time from a window on the text."""

    def __init__(self, lines: Lines, limit: int) -> None:
        self._lines = lines
        self._limit = limit
        self._text = ""
        self._at = 0

    def values(self) -> Iterator[object]:
        while mark := self._peek():
            if mark != "[":
                yield self._value()
                continue
            self._at += 1
            while self._peek() != "]":
                yield self._value()
                if self._peek() not in (",", "]"):
                    raise self._invalid("the array lacks a comma or its closing ]", self._at)
                self._at += self._peek() == ","
            self._at += 1

    def _peek(self) -> str:
        """The next character that is no space, or nothing at the end."""
        skipped = 0
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space is not None
            self._at = space.end()
            skipped += len(space[0])
            if skipped > 8 * MAX_BLANK_LINES:
                raise self._lines.too_blank()
            if self._at < len(self._text) or not self._widen():
                return self._text[self._at : self._at + 1]

    def _value(self) -> object:
        while True:
            try:
                value, self._at = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
                if cut and len(self._text) - self._at > self._limit:
                    raise self._lines.too_long(self._limit) from None
                place = error.pos - self._at
                if not cut or not self._widen():
                    raise self._invalid(error.msg, self._at + place) from None
            except (ValueError, RecursionError):
                raise self._lines.fault(_TOO_DEEP) from None
            else:
                return value

    def _widen(self) -> bool:
        """Drop what has been read, and double the rest. False at the end of the text."""
        lines = self._lines
        lines.start += self._text.count("\n", 0, self._at)
        parts = [self._text[self._at :]]
        lines.number = lines.start - 1 + parts[0].count("\n")
        wanted = max(1, min(len(parts[0]), self._limit + 1 - len(parts[0])))
        while wanted > 0 and (block := lines.block()):
            parts.append(block)
            lines.number += block.count("\n")
            wanted -= len(block)
        self._text, self._at = "".join(parts), 0
        return len(parts) > 1

    def _invalid(self, cause: str, place: int) -> InputError:
        self._lines.start += self._text.count("\n", 0, place)
        return self._lines.fault(f"not valid JSON ({cause.removesuffix(' at')})")
