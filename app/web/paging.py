"""One envelope for every list in the API."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from fastapi import Query, Request
from pydantic import BaseModel, Field

from app.web.context import absolute
from app.web.links import here

_Item = TypeVar("_Item")

DEFAULT_LIMIT = 100
Limit = Annotated[int, Query(ge=1, le=1000, description="Items on a page.")]
#: The cursor of a list in the order of whole-number ids.
After = Annotated[
    int, Query(ge=0, lt=10**18, description="Where the last page ended. `next` fills this in.")
]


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
