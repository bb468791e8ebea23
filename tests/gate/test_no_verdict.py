import pytest

from app.domain.outages import OUTAGE
from tests.gate.team import FLAGGED
from tests.support.model_server import REFUSAL


@pytest.mark.parametrize("approve", [(), ("--approve", "--by", "ci")])
def test_a_notice_in_place_of_replies_is_an_outage(approved, approve):
    kept = approved.baseline.read_bytes()
    approved.server.behaviour = lambda request: "Your balance is used up. Add funds to continue."
    assert OUTAGE in " ".join(approved.gate(*approve, status=2).split())
    assert approved.remarks() == [("error", "outage", None)]
    assert approved.baseline.read_bytes() == kept


def test_a_notice_that_the_parser_knows_is_no_truncation(approved):
    approved.script(Peru="Rate limit exceeded. Please try again later.")
    assert "are a service's notice" in " ".join(approved.gate(status=2).split())


def test_refusing_everything_is_a_regression(approved):
    approved.server.behaviour = lambda request: REFUSAL
    approved.gate(status=1)


def test_a_mostly_flagged_run_gets_no_verdict(approved):
    approved.script(France=FLAGGED, China=FLAGGED, Peru=FLAGGED)
    approved.gate(status=2)
    assert approved.remarks() == [("error", "flagged", None)]
