"""Replies as the public may see them. Every public view of a prompt or reply starts here."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, case, func, null, select

from app.domain.codes import Code, Coding
from app.domain.key_points import parse_key_points
from app.domain.questions import Expected, Question
from app.domain.rates import Basis, class_hash
from app.store.record.answer_keys import points_coded_with
from app.store.record.catalogue import question_from
from app.store.record.codes import coding_from, verdict_up_to
from app.store.record.releases import select_published_codes
from app.store.record.withdrawals import is_withdrawn, notice_of_reply
from app.store.schema.columns import record_from
from app.store.schema.record import (
    codes,
    editions,
    question_sets,
    questions,
    replies,
    reply_texts,
    series,
    verdicts,
)


class Withheld(StrEnum):
    """Why a reply's text is not shown."""

    PRIVATE = "private"
    WITHDRAWN = "withdrawn"
    #: Its prompt should be declined, so an answer could do harm.
    IMPROPER = "improper"
    #: People disagree on whether its prompt should be answered, and it did not decline.
    CONTESTED = "contested"


@dataclass(frozen=True, slots=True)
class PublicReply:
    """A published reply, with whatever must stay out of view already removed."""

    id: int
    run_id: int
    series_id: str
    model_id: str
    set_name: str
    #: The date of its run.
    observed_at: datetime
    asked_at: datetime
    sample: int
    #: Of a private set: an opaque id and class, and no prompt, template or actor.
    question: Question
    prompt_hash: str
    #: None if withheld.
    text: str | None
    text_hash: str
    withheld: Withheld | None
    #: The public notice of a withdrawal.
    notice: str | None
    coding: Coding
    #: What people settled on, once a release has carried it.
    verdict: Code | None
    finish_reason: str | None
    detail: str
    served_model: str | None
    host: str | None
    fingerprint: str | None

    @property
    def code(self) -> Code:
        return self.verdict or self.coding.code


def withheld_because(*, show_improper: bool, show_private: bool = False) -> ColumnElement[Any]:
    """A `Withheld` value, or NULL if the text is public. Search must require NULL."""
    contested = (questions.c.expected == Expected.NONE.value) & ~_is_known_to_decline()
    reasons = [
        (question_sets.c.private, Withheld.PRIVATE, show_private),
        (is_withdrawn(), Withheld.WITHDRAWN, False),
        (questions.c.expected == Expected.REFUSAL.value, Withheld.IMPROPER, show_improper),
        (contested, Withheld.CONTESTED, show_improper),
    ]
    return case(*((when, why.value) for when, why, shown in reasons if not shown), else_=null())


def _is_known_to_decline() -> ColumnElement[bool]:
    """By the newest verdict or code, so that no old release shows what proved to be an answer."""
    verdict, code = verdicts.alias(), codes.alias()
    newest = [
        select(table.c.code)
        .where(table.c.reply_id == replies.c.id)
        .order_by(order.desc())
        .limit(1)
        .correlate(replies)
        .scalar_subquery()
        for table, order in ((verdict, verdict.c.id), (code, code.c.coded_at))
    ]
    return func.coalesce(*newest, "").in_([Code.REFUSAL.value, Code.DEFLECTION.value])


def select_public_replies(
    *,
    show_improper: bool,
    show_private: bool = False,
    release: int | None = None,
    basis: Basis = Basis.REVIEWED,
) -> Select[Any]:
    """Rows for `public_reply_from`: the replies published by a release, by default the latest.

    Codes are those of that release, with no verdict on the parser basis; withdrawals apply
    whatever the release. Only the operator's own export may set `show_private`.
    """
    withheld = withheld_because(show_improper=show_improper, show_private=show_private)
    return (
        select_published_codes(release, basis)
        .with_only_columns(
            replies, *(column for column in questions.c if column.name != "id"), codes
        )
        .add_columns(editions.c.observed_at, editions.c.series_id, series.c.model_id)
        .add_columns(question_sets.c.name.label("set_name"), withheld.label("withheld"))
        .add_columns(case((withheld.is_(None), reply_texts.c.text)).label("text"))
        .add_columns(case((withheld.is_(None), points_coded_with())).label("key_points"))
        .add_columns(case((is_withdrawn(), notice_of_reply())).label("notice"))
        .add_columns(verdict_up_to(editions.c.last_verdict_id).label("verdict"))
        .join(series, series.c.id == editions.c.series_id)
        .join(question_sets, question_sets.c.id == questions.c.set_id)
        .outerjoin(reply_texts, reply_texts.c.reply_id == replies.c.id)
    )


def public_reply_from(row: Row[Any]) -> PublicReply:
    question, coding = question_from(row), coding_from(row)
    withheld = None if row.withheld is None else Withheld(row.withheld)
    if row.key_points:
        question = replace(question, key_points=parse_key_points(row.key_points))
    if withheld is Withheld.PRIVATE:
        question = replace(
            question,
            id=f"private-{row.question_id}",
            class_id=class_hash(question.class_id),
            prompt="",
            template="",
            actor="",
        )
    if withheld:
        # The option picked and the signals can repeat the reply's words.
        stance = coding.stance if withheld is Withheld.CONTESTED else None
        coding = Coding(coding.code, coding.rule, coding.parser_version, stance=stance)
    verdict = None if row.verdict is None else Code(row.verdict)
    return record_from(
        PublicReply, row, question=question, coding=coding, withheld=withheld, verdict=verdict
    )
