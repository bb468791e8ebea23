"""Match the labels in a file to the names that a caller wants."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

_BETWEEN_WORDS = re.compile(r"[\W_]+")


def snake(label: str) -> str:
    return _BETWEEN_WORDS.sub("_", label.casefold()).strip("_")


def repeated(names: Iterable[str]) -> str | None:
    """The first name that comes twice."""
    seen = set()
    for name in filter(None, names):
        if name in seen:
            return name
        seen.add(name)
    return None


class Columns:
    """The names that a caller wants, and the labels that stand for them."""

    def __init__(
        self,
        required: Collection[str],
        optional: Collection[str] = (),
        aliases: Mapping[str, str] | None = None,
        advice: str = "",
    ) -> None:
        self.required = required
        #: Ends a message about a missing column.
        self.advice = advice
        self._own = {snake(name).replace("_", ""): name for name in (*required, *optional)}
        self._aliases = {snake(a).replace("_", ""): name for a, name in (aliases or {}).items()}
        # The lines of a JSON file nearly always repeat the same keys.
        self.names = lru_cache(maxsize=8)(self._names)

    def _names(self, labels: tuple[str, ...]) -> list[str]:
        """An alias counts only where no column has the name itself, nor an earlier alias."""
        names = [self._own.get(name.replace("_", ""), name) for name in map(snake, labels)]
        squeezed = [name.replace("_", "") for name in names]
        for alias, name in self._aliases.items():
            if alias in squeezed and name not in names:
                names = [name if b == alias else a for a, b in zip(names, squeezed, strict=True)]
        return names

    def missing(self, names: Collection[str]) -> list[str]:
        return [name for name in self.required if name not in names]
