"""One page of a long list."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

_Item = TypeVar("_Item")

EVERY_ROW = slice(0, None)


@dataclass(frozen=True, slots=True)
class Listed(Generic[_Item]):
    """The items on a page, and whether another page follows."""

    items: list[_Item]
    number: int
    more: bool

    def __iter__(self) -> Iterator[_Item]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True, slots=True)
class Paging:
    """Which page is wanted. Fetch `rows`, and hand what came back to `of`."""

    number: int = 1
    size: int = 20

    @property
    def rows(self) -> slice:
        """The page and one more row, which tells whether another follows."""
        return slice((self.number - 1) * self.size, self.number * self.size + 1)

    def of(self, found: Sequence[_Item]) -> Listed[_Item]:
        return Listed(list(found[: self.size]), self.number, more=len(found) > self.size)

    def cut(self, whole: Sequence[_Item]) -> Listed[_Item]:
        """The page of a list that is already in memory."""
        return self.of(whole[self.rows])
