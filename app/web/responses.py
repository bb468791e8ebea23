"""The shapes in which a view's data is handed out: a page of JSON, or a CSV file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, Field

from app.formats.spreadsheet import csv_text
from app.web.context import PageNumber, absolute
from app.web.links import here

_Item = TypeVar("_Item")


class Page(BaseModel, Generic[_Item]):
    items: list[_Item]
    next: str | None = Field(description="The address of the next page, or null on the last.")


@dataclass(frozen=True, slots=True)
class Paging:
    request: Request
    page: PageNumber = 1
    per_page: Annotated[int, Query(ge=1, le=500)] = 100

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.per_page

    @property
    def limit(self) -> int:
        """One more than a page, which tells whether there is another."""
        return self.per_page + 1

    def of(self, items: Sequence[_Item]) -> Page[_Item]:
        """From up to `limit` items, starting at `offset`."""
        more = len(items) > self.per_page
        following = absolute(self.request, here(self.request, page=self.page + 1))
        return Page(items=list(items[: self.per_page]), next=following if more else None)


Paged = Annotated[Paging, Depends()]


def csv_file(
    name: str,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    headers: Mapping[str, str] | None = None,
) -> Response:
    """A download called `name`.csv. The name may be untrusted."""
    safe = re.sub(r"[^A-Za-z0-9._]+", "-", name)[:100].strip("-.")
    disposition = {"content-disposition": f'attachment; filename="{safe}.csv"'}
    content = csv_text([header, *rows])
    return Response(content, media_type="text/csv", headers={**disposition, **(headers or {})})
