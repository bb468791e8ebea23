"""A run's codes, by the host or the model version that served each reply."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Select, func, select

from app.domain.codes import Code
from app.domain.lines import upstream
from app.domain.rates import Edition
from app.store.record.catalogue import get_series
from app.store.record.runs import get_run
from app.store.schema.record import codes, editions, questions, replies

#: What served the replies, or empty if they do not say; a question's id; and a code.
Cell = tuple[str, str, Code]


def count_by(
    connection: Connection, run_id: int, parser_version: str, by: Literal["host", "served_model"]
) -> Counter[Cell]:
    cell = (replies.c[by], questions.c.key, codes.c.code)
    query = select(*cell, func.count()).select_from(replies.join(questions).join(codes))
    query = query.where(replies.c.run_id == run_id, codes.c.parser_version == parser_version)
    return _counted(connection, query.group_by(*cell), run_id if by == "host" else None)


def count_by_host(connection: Connection, pooled: Sequence[Edition]) -> Counter[Cell]:
    """What these parser editions counted, with each prompt's hash in place of its id."""
    cell = (replies.c.host, questions.c.prompt_hash, codes.c.code)
    counted = (replies.c.run_id == editions.c.run_id) & (replies.c.id <= editions.c.last_reply_id)
    query = select(*cell, func.count()).group_by(*cell)
    query = query.select_from(editions.join(replies, counted).join(questions).join(codes))
    query = query.where(editions.c.id.in_([edition.id for edition in pooled]))
    query = query.where(codes.c.parser_version == editions.c.parser_version)
    return _counted(connection, query, pooled[0].run_id)


def _counted(
    connection: Connection, query: Select[*tuple[Any, ...]], hosts_of: int | None
) -> Counter[Cell]:
    """With a run in `hosts_of`, the names are hosts, and the address that it asked is none."""
    rows = connection.execute(query).all()
    names = {name for name, *_ in rows if name}
    if hosts_of is not None:
        names = set(
            upstream(get_series(connection, get_run(connection, hosts_of).series_id), names)
        )
    counted: Counter[Cell] = Counter()
    for name, key, code, number in rows:
        counted[name if name in names else "", key, Code(code)] += number
    return counted
