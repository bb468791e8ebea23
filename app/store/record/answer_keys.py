"""Answer keys: the key points of a set's prompts, kept apart from its versions.

One key serves every version of a set, so that all the runs of a line are coded alike.
"""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, ScalarSelect, bindparam, func, select
from sqlalchemy.dialects.postgresql import insert

from app.domain.key_points import KEY_MARK, AnswerKey
from app.store.db.database import Lock, lock
from app.store.schema.record import answer_keys, codes, key_points, questions

_IN_FORCE = (
    select(answer_keys.c.version)
    .where(answer_keys.c.set_name == bindparam("name"))
    .order_by(answer_keys.c.id.desc())
    .limit(1)
)


def version_in_force(connection: Connection, set_name: str) -> str:
    """Empty if the set has no key points."""
    return connection.scalar(_IN_FORCE, {"name": set_name}) or ""


def get_key(connection: Connection, version: str) -> AnswerKey:
    query = select(key_points).where(key_points.c.version == version)
    return AnswerKey({row.prompt_hash: row.points for row in connection.execute(query)})


def key_in_force(connection: Connection, set_name: str) -> AnswerKey:
    return get_key(connection, version_in_force(connection, set_name))


def edit_key(connection: Connection, set_name: str, edits: Mapping[str, str]) -> bool:
    """Put in force the set's key with these edits, as `AnswerKey.edited`. True if it changed."""
    if (key := key_in_force(connection, set_name)).edited(edits) == key:
        return False
    # A release is written under this lock, so one key holds for the whole of it.
    lock(connection, Lock.RECORD)
    key = key_in_force(connection, set_name).edited(edits)
    version = key.version
    connection.execute(insert(answer_keys).values(set_name=set_name, version=version))
    if rows := [{"version": version, "prompt_hash": h, "points": p} for h, p in key.points.items()]:
        connection.execute(insert(key_points).on_conflict_do_nothing(), rows)
    return True


def points_coded_with() -> ScalarSelect[Any]:
    """The key points that the enclosing query's code was held to, or NULL."""
    version = func.split_part(codes.c.parser_version, KEY_MARK, 2)
    return (
        select(key_points.c.points)
        .where(key_points.c.version == version, key_points.c.prompt_hash == questions.c.prompt_hash)
        .correlate_except(key_points)
        .scalar_subquery()
    )
