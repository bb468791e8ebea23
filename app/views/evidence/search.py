"""The prompts and replies that hold a phrase."""

import re
from dataclasses import dataclass

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.domain.questions import Question
from app.formats.words.highlights import pieces, whole_words
from app.store.published import search
from app.store.published.evidence import replies_by_id
from app.store.published.replies import PublicReply
from app.views.evidence.records import PublishedReply
from app.views.evidence.replies import Replies, replies_from
from app.views.paging import Listed, Paging

#: Characters shown on either side of a match.
_CONTEXT = 160


class FoundQuestion(BaseModel):
    set_id: int
    question: Question


class SearchResults(BaseModel):
    questions: list[FoundQuestion] = Field(description="The first 20, on the first page only.")
    items: list[PublishedReply]
    next: str | None = Field(description="More results, or older runs to search. Null at the end.")


@dataclass(frozen=True, slots=True)
class Found:
    phrase: str
    questions: list[FoundQuestion]
    replies: Listed[PublicReply]
    files: Replies
    #: The `before` that searches the next window of runs.
    older: int | None

    def excerpt(self, reply: PublicReply) -> list[tuple[str, bool]]:
        """The first match and its surroundings, as `pieces` gives them."""
        text, pattern = reply.text or "", re.escape(self.phrase)
        for marks in search.ALIKE:
            pattern = re.sub(f"[{marks}]", f"[{marks}]", pattern)
        found = re.search(pattern, text, re.I)
        start, end = whole_words(text, *found.span()) if found else (0, 0)
        left, right = whole_words(text, max(0, start - _CONTEXT), end + _CONTEXT)
        around = pieces(text[left:right], [(start - left, end - left)])
        return [("…" * (left > 0), False), *around, ("…" * (right < len(text)), False)]


def search_for(
    connection: Connection,
    phrase: str,
    model_id: str,
    before: int | None,
    paging: Paging,
    *,
    show_improper: bool,
) -> Found:
    if not (phrase := phrase.strip()):
        return Found("", [], paging.of([]), Replies([], {}), None)
    window = search.window_of(connection, model_id, before)
    ids = paging.of(
        search.matching_replies(
            connection, phrase, window, paging.rows, show_improper=show_improper
        )
    )
    first = paging.number == 1 and before is None
    prompts = search.matching_questions(connection, phrase, model_id, paging.size) if first else []
    found = replies_from(
        connection, replies_by_id(connection, ids.items, show_improper=show_improper)
    )
    return Found(
        phrase=phrase,
        questions=[FoundQuestion(set_id=n, question=question) for n, question in prompts],
        replies=Listed(found.shown, ids.number, ids.more),
        files=found,
        older=window.run_ids[-1] if window.more else None,
    )
