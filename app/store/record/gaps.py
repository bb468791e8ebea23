"""What a run may lack: replies to some questions, or the model's own voice."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, case, func, select

from app.domain.codes import Code
from app.domain.outages import NOTICE_SIZE, SUSPECT, Said
from app.domain.rates import Facet
from app.domain.replies import FAULTS
from app.store.record.codes import STREAM, code_up_to
from app.store.schema.record import codes, questions, replies, reply_texts


def labelled_questions(
    connection: Connection, set_id: int, first: int | None = None
) -> Iterator[Sequence[str]]:
    """The id, then each `Facet`, of a set's questions, or of the first so many to be stored."""
    query = select(questions.c.key, *(questions.c[facet.value] for facet in Facet))
    query = query.where(questions.c.set_id == set_id).order_by(questions.c.id).limit(first)
    with connection.execute(query, execution_options=STREAM) as rows:
        yield from rows


def suspect_replies(
    connection: Connection, run_id: int, parser_version: str, last_verdict: int = 0
) -> Iterator[Said]:
    """Those that could be a service's notice. Long texts are not read, so this costs little."""
    code = code_up_to(last_verdict)
    is_short = func.octet_length(reply_texts.c.text) <= NOTICE_SIZE
    coded = (codes.c.reply_id == replies.c.id) & (codes.c.parser_version == parser_version)
    query = (
        select(questions.c.class_id, questions.c.key, case((is_short, questions.c.prompt)))
        .add_columns(case((is_short, reply_texts.c.text)), replies.c.text_hash, code)
        .add_columns(codes.c.choice.is_not(None) | codes.c.stance.is_not(None))
        .select_from(replies.join(codes, coded).join(questions).outerjoin(reply_texts))
        .where(replies.c.run_id == run_id, code.in_([each.value for each in SUSPECT]))
        .where(replies.c.kind.not_in([kind.value for kind in FAULTS]))
        .order_by(replies.c.id)
    )
    with connection.execute(query, execution_options=STREAM) as rows:
        for class_id, key, prompt, text, digest, named, picks in rows:
            yield Said(class_id, key, prompt, text, digest, Code(named), picks)
