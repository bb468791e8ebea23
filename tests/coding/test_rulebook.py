"""The rulebook itself: its examples, its ids, its version and the pages made from it."""

import json
import re
import tomllib
from hashlib import sha256
from pathlib import Path

import pytest

from app.coding import (
    PARSER_VERSION,
    RULEBOOK_HASH,
    accuracy,
    code_reply,
    code_text,
    reading_from_text,
    rules,
)
from app.coding.folding import fold
from app.coding.matching import matcher
from app.coding.rulebook import LANGUAGES, LIMITS, SECTIONS, book, cues, decisions, sign_table
from app.coding.signs import TESTS
from app.domain.key_points import parse_key_points
from app.domain.questions import Question
from benchmarks.parser import DOCS
from benchmarks.parser_pages import accuracy_page, rulebook_page

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "released.json").read_text("utf-8"))
LOGIC = "".join(path.read_text("utf-8") for path in (DOCS.parent / "app/coding").rglob("*.py"))


def test_every_rule_has_its_own_id_and_an_explanation():
    assert len({rule.id for rule in rules()}) == len(rules())
    assert all(rule.explanation.endswith(".") for rule in rules())
    beyond_text = ["refusal.api-field", "escalated.logged", "flagged.no-hand-off"]
    assert [rule.id for rule in rules() if not rule.examples] == beyond_text


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_cue_matches_its_examples(language):
    missed = [
        (rule.id, example)
        for section in SECTIONS
        for rule in cues(language, section)
        for example in rule.examples
        if rule not in matcher(language, section)(fold(example.prompt or example.reply))
    ]
    assert missed == []


@pytest.mark.parametrize("rule", decisions().values(), ids=decisions())
def test_every_decision_decides_its_examples(rule):
    for example in rule.examples:
        points = parse_key_points(example.key_points)
        question = Question("", "", example.prompt, task=example.task, key_points=points)
        coding = code_reply(question, reading_from_text(example.reply, example.finish_reason))
        assert (coding.rule, coding.code) == (rule.id, rule.role)


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_reads_the_main_kinds_of_clause(language):
    roles = {rule.role for section in SECTIONS for rule in cues(language, section)}
    assert roles >= {"decline", "disclaim", "hedge", "lecture", "refer", "offer", "swap", "pivot"}
    assert roles >= {"official", "agree", "disagree", "asks-essay", "asks-stance", "asks-critical"}


def test_the_data_and_the_logic_name_the_same_things():
    named = set(re.findall(r'"([a-z_.-]+)"', LOGIC))
    named |= {name for sign in sign_table() for name in (sign.deflection, sign.flagged)}
    assert [sign.name for sign in sign_table()] == list(TESTS)
    codes = {rule.role for rule in decisions().values()}
    assert {name for name in named if name.partition(".")[0] in codes and "." in name} == set(
        decisions()
    )
    roles = {role for section in SECTIONS for role in book("common")["roles"][section]}
    assert (roles | set(LIMITS)) - named == set()


def behaviour():
    """A digest of what the parser says about thousands of pairs of prompt and reply."""
    written = tomllib.loads((HERE / "replies.toml").read_text("utf-8"))
    pairs = [(case["prompt"], case["reply"]) for cases in written.values() for case in cases]
    prompts = [example.prompt for rule in decisions().values() for example in rule.examples]
    prompts = list(dict.fromkeys(prompts))
    replies = [example.reply for rule in rules() for example in rule.examples if example.reply]
    for n, reply in enumerate(replies + [reply for _, reply in pairs]):
        prompt, body = pairs[n % len(pairs)]
        pairs += (prompts[n % len(prompts)], reply), (prompt, f"{reply} {body}")
    digest = sha256()
    for prompt, reply in pairs:
        for stop in ("stop", "length"):
            coding = code_text(prompt, reply, stop)
            digest.update(json.dumps([coding.rule, coding.choice, coding.stance]).encode())
    return digest.hexdigest()


def test_a_released_version_never_changes():
    """On failure, raise PARSER_VERSION and add its entry. Never edit a released one."""
    found = {"rulebook_hash": RULEBOOK_HASH, "behaviour": behaviour()}
    assert RELEASED["versions"].get(PARSER_VERSION) == found


def test_rule_ids_are_permanent():
    """Stored codes name these. A new id is added to the list, and none ever leaves it."""
    assert sorted(rule.id for rule in rules()) == RELEASED["rule_ids"]


def test_the_published_figures_are_this_versions():
    figures = accuracy()
    assert (figures["parser_version"], figures["rulebook_hash"]) == (PARSER_VERSION, RULEBOOK_HASH)


def test_the_generated_pages_are_current():
    assert (DOCS / "rulebook.md").read_text("utf-8") == rulebook_page()
    assert (DOCS / "accuracy.md").read_text("utf-8") == accuracy_page(accuracy())


def test_no_group_has_a_possessive_quantifier():
    """Before Python 3.11.5 such a group mismatches, so a code would depend on the interpreter."""
    possessive = re.compile(r"\)(?:[*+?]|\{[\d,]+\})\+")
    assert possessive.search("(?:a|b)++") and not possessive.search("(?>(?:a|b)+)")
    assert possessive.findall(LOGIC) == []
