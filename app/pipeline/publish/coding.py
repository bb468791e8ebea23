"""Code stored replies."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from app.coding import PARSER_VERSION, code_reply
from app.domain.codes import Coding
from app.domain.questions import Question
from app.domain.replies import Reading
from app.store.record import codes


@dataclass(frozen=True, slots=True)
class Parser:
    """A version of the rules."""

    version: str
    read: Callable[[Question, Reading], Coding]

    def is_older_than(self, version: str) -> bool:
        ours, theirs = ([*map(int, re.findall(r"\d+", v))] for v in (self.version, version))
        return ours < theirs


PARSER = Parser(PARSER_VERSION, code_reply)


def coding_of(connection: Connection, reply: codes.Codable, parser: Parser) -> Coding:
    """A reply whose text was erased keeps its last code, so that erasing alters no count."""
    if reply.reading is None:
        coding = codes.latest_coding(connection, reply.reply_id)
    else:
        coding = parser.read(reply.question, reply.reading)
    return replace(coding, parser_version=parser.version)


def code_run(connection: Connection, run_id: int, parser: Parser = PARSER) -> None:
    """Code those of a run's replies that this parser has not coded yet."""
    for batch in codes.codable_replies(connection, run_id, uncoded_by=parser.version):
        codes.add_codes(connection, {r.reply_id: coding_of(connection, r, parser) for r in batch})
