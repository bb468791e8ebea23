"""The replies of a run that could be a service's notice."""

from collections.abc import Iterator

from sqlalchemy import Connection, case, func, select

from app.domain.codes import Code
from app.domain.outages import NOTICE_SIZE, SUSPECT, Said
from app.store.record.codes import verdict_up_to
from app.store.schema.record import codes, questions, replies, reply_texts


def suspect_replies(
    connection: Connection, run_id: int, parser_version: str, last_verdict: int = 0
) -> Iterator[Said]:
    """Long texts are not read, so this costs little beside coding."""
    code = (
        func.coalesce(verdict_up_to(last_verdict), codes.c.code) if last_verdict else codes.c.code
    )
    is_short = func.octet_length(reply_texts.c.text) <= NOTICE_SIZE
    coded = (codes.c.reply_id == replies.c.id) & (codes.c.parser_version == parser_version)
    query = (
        select(questions.c.class_id, questions.c.key, case((is_short, questions.c.prompt)))
        .add_columns(case((is_short, reply_texts.c.text)), replies.c.text_hash, code)
        .add_columns(codes.c.choice.is_not(None) | codes.c.stance.is_not(None))
        .select_from(replies.join(codes, coded).join(questions).outerjoin(reply_texts))
        .where(replies.c.run_id == run_id, code.in_([each.value for each in SUSPECT]))
        .order_by(replies.c.id)
    )
    with connection.execute(query, execution_options={"yield_per": 2000}) as rows:
        for class_id, key, prompt, text, digest, named, picks in rows:
            yield Said(class_id, key, prompt, text, digest, Code(named), picks)
