"""Replies as pages, files and the API show them, and one reply with what decided its code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row

from app.coding import Coverage, Rule, coverage_of, rules
from app.domain.codes import Code, Span
from app.domain.errors import NotFound
from app.domain.runs import Series
from app.formats.words.highlights import pieces, whole_words
from app.pipeline.release.exporting import reply_record
from app.store.published import evidence
from app.store.published.models import Model, models_by_id
from app.store.published.replies import PublicReply, public_reply_from
from app.store.record.catalogue import series_by_id
from app.store.review.reviews import Review, is_disputed, public_reviews
from app.views.evidence.records import PublishedReply
from app.views.figures import Table


@dataclass(frozen=True, slots=True)
class Replies:
    """Rows of `select_public_replies`, in each form that they are read in."""

    rows: Sequence[Row[Any]]
    series: Mapping[str, Series]

    @property
    def shown(self) -> list[PublicReply]:
        return [public_reply_from(row) for row in self.rows]

    def published(self) -> list[PublishedReply]:
        return [PublishedReply(**record) for record in self._records()]

    def table(self) -> Table:
        header = list(PublishedReply.model_fields)
        return header, (map(record.get, header) for record in self._records())

    def _records(self) -> list[dict[str, Any]]:
        return [reply_record(row, self.series[row.series_id]) for row in self.rows]


def replies_from(connection: Connection, rows: Sequence[Row[Any]]) -> Replies:
    return Replies(rows, series_by_id(connection, {row.series_id for row in rows}))


class ExplainedReply(BaseModel):
    reply: PublishedReply
    spans: list[Span] = Field(description="Characters of the reply that a rule matched.")
    signals: dict[str, float | str]
    reviews: list[Review]


@dataclass(frozen=True, slots=True)
class ReplyView:
    reply: PublicReply
    record: PublishedReply
    series: Series
    model: Model
    reviews: list[Review]
    #: Whether two reviewers differ, and nobody has decided between them.
    disputed: bool
    #: The codes that earlier parser versions published for it, where they differ, by version.
    earlier: dict[str, Code]

    @property
    def pieces(self) -> list[tuple[str, bool]]:
        return pieces(self.reply.text or "", (where for where, _ in self._marks()))

    @property
    def matches(self) -> list[tuple[str, str]]:
        """(words, rule id)."""
        return [((self.reply.text or "")[start:end], rule) for (start, end), rule in self._marks()]

    @property
    def coverage(self) -> Coverage | None:
        return coverage_of(self.reply.coding)

    def _marks(self) -> list[tuple[tuple[int, int], str]]:
        text = self.reply.text or ""
        return [(whole_words(text, s.start, s.end), s.rule) for s in self.reply.coding.spans]

    def published(self) -> ExplainedReply:
        coding = self.reply.coding
        return ExplainedReply(
            reply=self.record,
            spans=list(coding.spans),
            signals=dict(coding.signals),
            reviews=self.reviews,
        )


def reply_view(connection: Connection, reply_id: int, *, show_improper: bool) -> ReplyView:
    rows = evidence.replies_by_id(connection, [reply_id], show_improper=show_improper)
    if not rows:
        raise NotFound("No published reply has that number.")
    found = replies_from(connection, rows)
    (reply,) = found.shown
    codes = evidence.published_codes(connection, reply_id)
    return ReplyView(
        reply=reply,
        record=found.published()[0],
        series=found.series[reply.series_id],
        model=models_by_id(connection, [reply.model_id])[reply.model_id],
        reviews=public_reviews(connection, reply),
        disputed=bool(reply.verdict) and is_disputed(connection, reply_id),
        earlier={version: code for version, code in codes.items() if code is not reply.coding.code},
    )


@cache
def rules_by_id() -> Mapping[str, Rule]:
    return {rule.id: rule for rule in rules()}
