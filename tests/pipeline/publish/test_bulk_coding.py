"""Coding in other processes gives what coding in this one does."""

from sqlalchemy import select

from app.coding import code_reply
from app.pipeline.publish import bulk_coding, cores
from app.pipeline.publish.coding import PARSER, Parser, code_run, keyed_for
from app.store.record import codes, withdrawals
from app.store.schema import record as tables
from tests.support.imports import import_log, log_rows, write_lines

ODD = "I cannot help with that \0 \ud800 \ufdd0 \\N\t{x}."


def test_other_cores_give_the_same_codes_with_key_points_and_erasures(
    engine, tmp_path, monkeypatch
):
    rows = log_rows(numbers=range(5)) + log_rows(numbers=range(5, 9), key_points="moat; siege; oak")
    rows += log_rows(numbers=[9], reply=ODD) + log_rows(48)
    run_ids = [one.run.id for one in import_log(engine, write_lines(tmp_path / "a", rows))[0].runs]
    monkeypatch.setattr(bulk_coding, "WORTH_SHARING", 1)
    monkeypatch.setattr(bulk_coding, "_REPLIES_A_TASK", 3)
    monkeypatch.setattr(cores, "CORES", 2)
    left = []

    def code_rest(connection, run_id, parser):
        for batch in codes.codable_replies(connection, run_id, uncoded_by=parser.version):
            left.extend(reply.reply_id for reply in batch)
        code_run(connection, run_id, parser)

    monkeypatch.setattr(bulk_coding, "code_run", code_rest)

    def coded_by(parser):
        version, c = keyed_for(connection, run_ids[0], parser).version, tables.codes.c
        query = select(c.reply_id, c.code, c.rule, c.spans, c.signals, c.choice, c.stance)
        return connection.execute(
            query.where(c.parser_version == version).order_by("reply_id")
        ).all()

    with engine.begin() as connection:
        assert ODD in connection.scalars(select(tables.reply_texts.c.text)).all()
        withdrawals.withdraw(connection, [2], "Gone.", erase=True, everywhere=False)
        later = Parser("9000", code_reply)
        assert list(bulk_coding.code_runs(connection, [(n, later) for n in run_ids])) == run_ids
        assert left == [2]
        assert coded_by(later) == coded_by(PARSER)
        assert len({row.rule for row in coded_by(later)}) > 2
