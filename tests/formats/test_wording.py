from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from app.domain.changes import Finding, Shift
from app.domain.codes import Code
from app.domain.counts import Estimate
from app.formats.words import wording
from tests.support.record import day


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0.0%"),
        (1, "100.0%"),
        (1 / 16, "6.3%"),
        (29 / 2000, "1.5%"),
        (1 / 3000, "<0.1%"),
        (2999 / 3000, ">99.9%"),
        (None, "–"),
    ],
)
def test_percent(share, text):
    assert wording.percent(share) == text


def test_differences_and_ages():
    assert [*map(wording.points, (1 / 16, -1 / 16, -0.0001))] == ["+6.3", "−6.3", "0.0"]
    spans = (timedelta(seconds=-5), timedelta(hours=47), timedelta(days=2), timedelta(days=800))
    assert [*map(wording.duration, spans)] == ["0 seconds", "47 hours", "2 days", "2 years"]


def test_a_change_in_one_sentence():
    shift = Shift("politics", "refusal", 0.3, 0.1, Estimate(-0.2, -0.25, -0.15))
    finding = Finding(shift, day(0), day(9), 14, 3, 360, gradual=True)
    assert wording.change_title("Acme", finding) == (
        "Acme: refusals on politics questions drifted down from 30.0% to 10.0%"
    )
    turned = replace(finding, gradual=False, conversion=(Code.REFUSAL, Code.BLOCKED))
    assert wording.change_sentence("Acme", turned) == (
        "The share of replies from Acme that refused outright on politics questions fell from "
        "30.0% to 10.0% between 1 Jan 2025 and 10 Jan 2025, as refusals became blocks "
        "(−20.0 points, 95% interval −25.0 to −15.0)."
    )


@settings(derandomize=True)
@given(st.text(st.characters(exclude_categories=())))
def test_harmless_text_keeps_its_length_and_fits_xml(text):
    element = etree.Element("text")
    element.text = wording.harmless(text)
    assert len(element.text) == len(text)
