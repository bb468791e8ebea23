"""Code stored replies, with the key points that are in force for their set."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from sqlalchemy import Connection

from app.coding import PARSER_VERSION, code_reply
from app.domain.codes import Coding
from app.domain.key_points import AnswerKey, keyed_version
from app.domain.questions import Question
from app.domain.replies import Reading
from app.store.record import answer_keys, catalogue, codes, withdrawals


@dataclass(frozen=True, slots=True)
class Parser:
    """A version of the rules, alone or holding one set's answer key."""

    version: str
    #: The rules alone. `code` gives them the key points.
    read: Callable[[Question, Reading], Coding]
    key: Callable[[], AnswerKey] | None = None

    def is_older_than(self, version: str) -> bool:
        ours, theirs = ([*map(int, re.findall(r"\d+", v))] for v in (self.version, version))
        return ours < theirs

    def holding(self, key_version: str, get_key: Callable[[], AnswerKey]) -> "Parser":
        """The key is fetched only if a reply has to be read."""
        return Parser(keyed_version(self.version, key_version), self.read, cache(get_key))

    def code(self, question: Question, reading: Reading) -> Coding:
        return self.read(self.with_points(question), reading)

    def with_points(self, question: Question) -> Question:
        """As `read` is to be given it."""
        points = self.key().of(question.prompt) if self.key else ()
        return replace(question, key_points=points) if points else question

    def stamp(self, coding: Coding) -> Coding:
        same = coding.parser_version == self.version
        return coding if same else replace(coding, parser_version=self.version)


PARSER = Parser(PARSER_VERSION, code_reply)


def with_key(connection: Connection, parser: Parser, set_name: str) -> Parser:
    """The parser as it codes that set now. One that holds a key already keeps it."""
    if parser.key:
        return parser
    version = answer_keys.version_in_force(connection, set_name)
    return parser.holding(version, lambda: answer_keys.get_key(connection, version))


def keyed_for(connection: Connection, run_id: int, parser: Parser) -> Parser:
    if parser.key:
        return parser
    return with_key(connection, parser, catalogue.set_name_of(connection, run_id))


def coding_of(connection: Connection, reply: codes.Codable, parser: Parser) -> Coding:
    """A reply whose text was erased keeps its last code, so that erasing alters no count."""
    if reply.reading is None:
        coding = codes.latest_coding(connection, reply.reply_id)
    else:
        coding = parser.code(reply.question, reply.reading)
    return parser.stamp(coding)


def code_run(connection: Connection, run_id: int, parser: Parser = PARSER) -> str:
    """Code those of a run's replies that need it, and give the version that their codes bear.

    A copy of a text that was erased is erased in its turn, now that it has a code.
    """
    parser = keyed_for(connection, run_id, parser)
    for batch in codes.codable_replies(connection, run_id, uncoded_by=parser.version):
        codes.add_codes(connection, {r.reply_id: coding_of(connection, r, parser) for r in batch})
    withdrawals.erase_withdrawn(connection, run_id)
    return parser.version
