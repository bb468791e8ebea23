"""The parameters that turn pages, and one envelope for every list in the API."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query, Request
from pydantic import BaseModel, Field

from app.views.paging import Paging
from app.web.context import PageNumber, absolute, here

_Item = TypeVar("_Item")

DEFAULT_LIMIT = 100
Limit = Annotated[int, Query(ge=1, le=1000, description="Items on a page.")]
#: For lists whose items are large.
Few = Annotated[int, Query(ge=1, le=200, description="Items on a page.")]
CURSOR = "Where the last page ended. `next` fills this in."
#: The cursors of lists in rising and falling order of whole-number ids.
After = Annotated[int, Query(ge=0, lt=10**18, description=CURSOR)]
Before = Annotated[int | None, Query(ge=1, lt=2**31, description=CURSOR)]


class Page(BaseModel, Generic[_Item]):
    items: list[_Item]
    next: str | None = Field(description="The address of the next page, or null on the last.")


def page_of(
    request: Request,
    found: Sequence[_Item],
    limit: int,
    following: Callable[[_Item], dict[str, object]],
) -> Page[_Item]:
    """Fetch `limit + 1` items. `following` gives the next page's parameters from the last shown."""
    items = list(found[:limit])
    more = len(found) > limit
    address = absolute(request, here(request, **following(items[-1]))) if more else None
    return Page(items=items, next=address)


@dataclass(frozen=True, slots=True)
class _Paging:
    request: Request
    page: PageNumber = 1
    limit: Limit = DEFAULT_LIMIT

    @property
    def paging(self) -> Paging:
        return Paging(self.page, self.limit)

    @property
    def rows(self) -> slice:
        return self.paging.rows

    def of(self, found: Sequence[_Item]) -> Page[_Item]:
        return self.turn(found[: self.limit], more=len(found) > self.limit)

    def turn(self, items: Sequence[_Item], *, more: bool) -> Page[_Item]:
        """For a page that is already cut."""
        following = absolute(self.request, here(self.request, page=self.page + 1))
        return Page(items=list(items), next=following if more else None)


Paged = Annotated[_Paging, Depends()]


def _turned(page: PageNumber = 1) -> Paging:
    return Paging(page)


def _turned_long(page: PageNumber = 1) -> Paging:
    return Paging(page, 100)


#: `?page=` on a page of the site, whose reader does not choose its size.
Turned = Annotated[Paging, Depends(_turned)]
#: For a table of one-line rows.
TurnedLong = Annotated[Paging, Depends(_turned_long)]
