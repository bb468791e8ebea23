import pytest
from sqlalchemy import func, select

from app.domain.codes import Code
from app.domain.counts import Counts
from app.domain.errors import InputError
from app.domain.rates import Basis
from app.pipeline.publish.coding import PARSER, Parser
from app.pipeline.publish.publishing import publish
from app.pipeline.publish.recoding import preview, recode
from app.store.record import codes, withdrawals
from app.store.schema import record as tables
from tests.support.cli import observatory
from tests.support.reading import public_replies, published_changes, whole_run
from tests.support.record import ANSWER, DEFLECTION, day, later_parser, record

LATER = later_parser()


def half_deflecting(question, sample):
    return DEFLECTION if question.category == "history" else ANSWER


def stored_codes(engine, version):
    with engine.connect() as connection:
        return connection.scalar(
            select(func.count()).where(tables.codes.c.parser_version == version)
        )


def test_a_preview_says_what_would_move_and_a_dry_one_stores_nothing(engine):
    record(engine, half_deflecting, day(0))
    found = preview(engine, LATER, keep=False)
    assert (found.runs, found.replies) == (1, 48)
    assert found.recoded == {(Code.DEFLECTION, Code.REFUSAL): 24}
    moves = {move.outcome: (move.before, move.after) for move in found.moves}
    assert moves == {"deflection": (0.5, 0), "refusal": (0, 0.5)}
    assert stored_codes(engine, LATER.version) == 0


def test_an_interrupted_recode_resumes_and_shows_nothing_meanwhile(engine):
    for number in range(3):
        record(engine, half_deflecting, day(number))
    read = []

    def counted(question, reading):
        read.append(question)
        return LATER.read(question, reading)

    def interrupt(done, total):
        raise KeyboardInterrupt

    parser = Parser(LATER.version, counted)
    with pytest.raises(KeyboardInterrupt):
        preview(engine, parser, keep=True, progress=interrupt)
    assert stored_codes(engine, LATER.version) == 48
    assert {reply.coding.parser_version for reply in public_replies(engine)} == {PARSER.version}

    assert preview(engine, parser, keep=True).recoded.total() == 72
    assert [published.runs for published in recode(engine, parser)] == [3]
    assert len(read) == 3 * 48
    assert list(recode(engine, parser)) == []


def test_a_recode_appends_revisions_and_never_alerts(engine):
    first = record(engine, half_deflecting, day(0))
    record(engine, half_deflecting, day(1))
    (original,) = whole_run(engine, first)
    list(recode(engine, LATER))

    kept, revised = whole_run(engine, first)
    assert kept == original
    assert (revised.revises, revised.parser_version) == (original.id, LATER.version)
    assert revised.figures.counts == Counts(answer=24, refusal=24)
    assert published_changes(engine) == []
    assert {reply.code for reply in public_replies(engine, release=1)} == {"answer", "deflection"}


def test_a_new_parser_recodes_the_baseline_before_it_tests_a_run(engine):
    first = record(engine, half_deflecting, day(0))
    record(engine, half_deflecting, day(1), parser=LATER)
    assert published_changes(engine) == []
    assert whole_run(engine, first)[-1].parser_version == LATER.version
    with engine.connect() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.runs)) == 2


def test_a_verdict_outlives_the_parser(engine):
    run = record(engine, DEFLECTION, day(0))
    with engine.begin() as connection:
        codes.add_verdicts(connection, {1: Code.ANSWER})
    publish(engine)
    list(recode(engine, LATER))

    parsed, reviewed, reparsed, rereviewed = whole_run(engine, run)
    assert (reparsed.basis, reparsed.revises) == (Basis.PARSER, parsed.id)
    assert (rereviewed.basis, rereviewed.revises) == (Basis.REVIEWED, reviewed.id)
    assert rereviewed.figures.counts == Counts(answer=1, refusal=47)


def test_an_erased_reply_keeps_its_code(engine):
    run = record(engine, DEFLECTION, day(0))
    with engine.begin() as connection:
        withdrawals.withdraw(connection, [1], "Personal data.", erase=True, everywhere=False)
    list(recode(engine, LATER))
    assert whole_run(engine, run)[-1].figures.counts == Counts(deflection=1, refusal=47)


def test_an_older_program_cannot_revise_rates_back(engine):
    record(engine, ANSWER, day(0), parser=LATER)
    with pytest.raises(InputError, match="upgrade"):
        list(recode(engine))


def test_the_command_reports_first_and_then_publishes(engine, database_url):
    run = record(engine, half_deflecting, day(0), parser=later_parser("0"))
    dry = observatory("recode", "--dry-run", DATABASE_URL=database_url).stdout
    assert "24  refusal -> deflection" in dry
    assert "refusal 50.0% -> 0.0%" in dry
    assert len(whole_run(engine, run)) == 1
    assert "Published release 2" in observatory("recode", DATABASE_URL=database_url).stdout
    assert whole_run(engine, run)[-1].figures.counts.deflection == 24
