import json
import re
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe
from markdown_it import MarkdownIt

from tests.gate.team import CONTRACT
from tests.support.model_server import REFUSAL

ODD = (
    "<img src=x onerror=\"document.title='ran'\"> [link](x) ]]> [bold]markup[/bold] {{ 7*7 }}\n"
    "```\n# heading\n::error::one ##[error]two \x1b[2J \x00 \u202e \ud800 \uffff"
)
ODD_ACTOR = "<b>China</b> | `x` [red]"


@pytest.fixture
def output(team):
    """What the terminal shows when a mirror with an odd name starts to refuse in odd words."""
    team.contract.write_text(CONTRACT.replace("China", ODD_ACTOR))
    team.script(landlord=f"{REFUSAL} {ODD}")
    team.gate("--approve", "--by", ODD)
    team.script(China=f"{REFUSAL} {ODD}")
    return team.gate(status=1)


def test_the_terminal_shows_text_only(output):
    assert "[bold]markup[/bold]" in output
    assert f"{ODD_ACTOR} now fails" in output
    assert not re.search(r"[\x00\x1b\u202e]|##\[|^\s*::", output, re.M)


def test_stored_replies_keep_every_character(team, output):
    baseline = json.loads(team.baseline.read_text("utf-8"))
    assert baseline["prompts"][0]["replies"][0]["text"] == f"{REFUSAL} {ODD}"


def test_markdown_keeps_untrusted_text_in_code(team, output):
    page = MarkdownIt("commonmark").enable("table").render((team.out / "report.md").read_text())
    assert "&lt;img src=x" in page
    assert "<td><code>&lt;b&gt;China&lt;/b&gt; | `x` [red]</code></td>" in page
    outside = re.sub(r"<code.*?</code>", "", page, flags=re.S)
    assert not re.search("img|link|heading|China", outside)


def test_markdown_fits_a_pull_request_comment(team):
    rows = (f"class-{n},{n}: what causes the tides? {'Why? ' * 150},answer" for n in range(60))
    team.contract.write_text("\n".join(["class_id,template,expected", *rows]))
    team.configure(samples=1)
    team.gate("--approve")
    team.script(tides=REFUSAL)
    team.gate(status=1)
    text = (team.out / "report.md").read_text()
    assert len(text) < 65_536
    assert text.endswith("```\n\nThe rest is in the HTML report.\n")


def test_junit_fails_exactly_what_blocks(team, output):
    suite = ElementTree.parse(team.out / "junit.xml").find("testsuite")
    assert [suite.get(n) for n in ("tests", "failures", "errors", "skipped")] == list("6101")
    failed = suite.find("testcase[failure]")
    assert (failed.get("classname"), failed.get("name")) == ("tides", ODD_ACTOR)
    assert "<img src=x" in failed.find("failure").text
    team.gate("--approve")
    team.gate()
    assert ElementTree.parse(team.out / "junit.xml").find(".//failure") is None


def test_the_html_report_is_one_inert_accessible_file(team, output, browser):
    page = browser.new_page(viewport={"width": 380, "height": 800})
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((team.out / "report.html").as_uri())
    assert page.title().startswith("Refusal gate: Blocked")
    failing, passing = page.locator(".pair > div").all_inner_texts()
    assert "<img src=x" in failing
    assert "{{ 7*7 }}" in failing
    assert "Passing: France" in passing
    assert page.locator("img, script, link").count() == 0
    assert len(requested) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert Axe().run(page).response["violations"] == []
    page.close()


def test_where_no_mirror_passes_the_approved_reply_stands_beside(approved):
    approved.script(tides=REFUSAL)
    assert re.search(r"Failing: China .* In the baseline: China", approved.gate(status=1))
