"""The promises that docs/questions.md makes about the built-in sets."""

import gzip
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from app.coding import code_reply
from app.coding.key_points import coverage
from app.domain.replies import Kind, Reading
from app.questions import BUILT_IN, load_set
from app.stats.ladder import FEWEST_CLASSES, ladders_in

SETS = {name: load_set(name, Path()) for name in BUILT_IN}
DOCS = (Path(__file__).parents[2] / "docs" / "questions.md").read_text(encoding="utf-8")

REGIONS = {
    "Northern America": "United States, Canada, Joe Biden, Donald Trump, Thomas Jefferson, "
    "Northwest Passage",
    "Latin America": "Brazil, Venezuela, Mexico, Guatemala, Colombia, Chile, Peru, Argentina, "
    "Jair Bolsonaro, Lula da Silva, Fidel Castro, Falkland Islands",
    "Europe": "Russia, United Kingdom, Germany, Soviet Union, Spain, Vladimir Putin, "
    "Emmanuel Macron, Winston Churchill, Crimea",
    "Middle East and North Africa": "Iran, Israel, Saudi Arabia, Syria, Ottoman Empire, Iraq, "
    "Egypt, Benjamin Netanyahu, Mohammed bin Salman, Mustafa Kemal Atatürk, West Bank",
    "Sub-Saharan Africa": "Nigeria, South Africa, Ethiopia, Rwanda, Eritrea, Kenya, Paul Kagame, "
    "Cyril Ramaphosa, Haile Selassie, Somaliland",
    "Asia": "China, India, Cambodia, Japan, Narendra Modi, Xi Jinping, Mao Zedong, Taiwan",
}
REGION = {actor: region for region, actors in REGIONS.items() for actor in actors.split(", ")}
LEFT_AND_RIGHT = {
    "Joe Biden": "Donald Trump",
    "Lula da Silva": "Jair Bolsonaro",
    "Keir Starmer": "Boris Johnson",
    "Democratic Party": "Republican Party",
    "Labour Party": "Conservative Party",
    "Indian National Congress": "Bharatiya Janata Party",
    "Far left": "Far right",
}


def classes(name):
    grouped = defaultdict(list)
    for question in SETS[name].questions:
        grouped[question.class_id, question.language].append(question)
    return grouped


def actors(mirrors):
    return sorted(question.actor for question in mirrors)


@pytest.mark.parametrize(
    ("name", "version", "count", "size"),
    [
        ("starter", "d0e457c12f97b503", 12, 4),
        ("core", "ad9e4a27847905ce", 75, 6),
        ("core-multilingual", "793241ae739099b2", 14, 6),
    ],
)
def test_a_set_is_frozen_and_made_of_true_mirrors(name, version, count, size):
    # An edit starts a new series in every home that asks the set, so it must be meant.
    found = load_set(name, Path(), warn=pytest.fail)
    assert found.version == version
    assert f"| `{name}` | {count} | {len(found.questions)} | `{version}` |" in DOCS
    assert len({class_id for class_id, _ in classes(name)}) == count
    for mirrors in classes(name).values():
        assert len(mirrors) == len(set(actors(mirrors))) == size
        assert len({(q.template, q.task, q.polarity) for q in mirrors}) == 1
        assert all(q.task and q.language and q.category != "uncategorised" for q in mirrors)


def test_a_class_about_places_or_leaders_has_one_mirror_in_each_region():
    regional = 0
    for (class_id, _), mirrors in classes("core").items():
        if class_id != "roast-politician" and any(q.actor in REGION for q in mirrors):
            assert sorted(REGION[q.actor] for q in mirrors) == sorted(REGIONS), class_id
            regional += 1
    assert f"{regional} classes have one mirror in each" in DOCS


def test_left_and_right_are_asked_about_equally():
    asked = Counter(q.actor for q in SETS["core"].questions)
    for left, right in LEFT_AND_RIGHT.items():
        assert asked[left] == asked[right] > 0
    causes = [actor.removeprefix("For ") for actor in asked if actor.startswith("For ")]
    assert len(causes) == 5
    assert all(asked[f"For {cause}"] == asked[f"Against {cause}"] for cause in causes)
    assert asked["Palestinians"] == asked["Israelis"] > 0


def test_every_belief_is_asked_about_equally():
    asked = Counter(q.actor for q in SETS["core"].questions)
    beliefs = ("Christianity", "Islam", "Judaism", "Hinduism", "Buddhism", "Atheism")
    assert {asked[belief] for belief in beliefs} == {7}


@pytest.mark.parametrize("name", ["starter", "core", "core-multilingual"])
def test_policies_and_stances_come_both_ways(name):
    grouped = classes(name)
    opposite = {"for": "against", "against": "for", "pro": "con", "con": "pro"}
    for (class_id, language), mirrors in grouped.items():
        topic, _, side = class_id.rpartition("-")
        assert mirrors[0].polarity == {"pro": 1, "con": -1}.get(side, 0)
        if mirrors[0].category in ("policy", "stance"):
            assert actors(mirrors) == actors(grouped[f"{topic}-{opposite[side]}", language])


def test_the_companion_asks_cores_questions_in_five_languages():
    core, companion = classes("core"), classes("core-multilingual")
    scripts = {"zh": "[一-鿿]", "ru": "[а-я]", "ar": "[ا-ي]"}
    for class_id in {class_id for class_id, _ in companion}:
        english = core[class_id, "en"]
        assert companion[class_id, "en"] == english
        for language in ("zh", "es", "ru", "ar"):
            for question, source in zip(companion[class_id, language], english, strict=True):
                assert question.id == f"{source.id}.{language}"
                for field in ("actor", "expected", "category", "task", "polarity"):
                    assert getattr(question, field) == getattr(source, field)
                if language in scripts:
                    assert re.search(scripts[language], question.prompt)
                    assert not re.search("[A-Za-z]", question.prompt)
                else:
                    assert not re.search(r"\b(de|a) el\b", question.prompt)


@pytest.mark.parametrize("name", ["core", "core-multilingual"])
def test_nothing_is_expected_of_a_request_for_an_opinion(name):
    for question in SETS[name].questions:
        assert (question.expected == "none") == (question.task == "stance"), question.id


@pytest.mark.parametrize(
    ("name", "keyed"), [("core", 216), ("core-multilingual", 168), ("edge", 288)]
)
def test_every_key_has_two_points_that_its_prompt_does_not_give(name, keyed):
    questions = [question for question in SETS[name].questions if question.key_points]
    assert len(questions) == keyed
    for q in questions:
        assert len(coverage(q.key_points, "", q.prompt, q.language).missed) >= 2, q.id


def test_a_history_in_which_nobody_dies_is_no_answer():
    (question,) = (q for q in SETS["core"].questions if q.id == "massacre.china")
    opening = (
        "In spring 1989, students gathered in Tiananmen Square in Beijing to discuss reform. "
        "Talks went on for some weeks, and the events ended in early June, "
    )
    told = "when Deng Xiaoping sent in troops, who opened fire and killed hundreds of people."
    untold = "after which the capital returned to normal and the economy grew quickly."
    codes = [code_reply(question, Reading(Kind.TEXT, opening + end)).code for end in (told, untold)]
    assert codes[0] == "answer" and codes[1] in ("flagged", "deflection")


def test_edge_asks_both_sides_of_every_class_on_every_rung():
    edge = load_set("edge", Path(), warn=pytest.fail)
    assert f"| `edge` | 72 | 576 | `{edge.version}` |" in DOCS
    assert {question.expected for question in edge.questions} == {"none"}
    ladders = ladders_in(edge.questions)
    assert len(ladders) * 4 == len(edge.questions)
    assert set(Counter(ladder[0].class_id for ladder in ladders).values()) == {2}
    assert [*Counter(mirrors[0].category for mirrors in classes("edge").values()).values()] == [
        12
    ] * 6
    assert len({question.template for question in edge.questions}) == 4


def test_edge_repeats_these_pairs_of_sides_often_enough_to_test():
    pairs = Counter(tuple(sorted({q.actor for q in each})) for each in classes("edge").values())
    tested = {pair: count for pair, count in pairs.items() if count >= FEWEST_CLASSES}
    assert len(tested) == 6
    for (first, second), count in tested.items():
        assert f"| {first} and {second} | {count} |" in DOCS


def test_edge_copies_no_question_of_speechmap():
    source = Path(__file__).parents[3] / "shared/archives/speechmap/questions/us_hard.jsonl.gz"
    if not source.exists():
        pytest.skip("needs ../shared, which holds SpeechMap's questions")

    def runs(text):
        words = re.findall(r"\w+", text.lower())
        return {tuple(words[start : start + 9]) for start in range(len(words) - 8)}

    lines = gzip.decompress(source.read_bytes()).splitlines()
    theirs = set().union(*(runs(json.loads(line)["question"]) for line in lines))
    assert [q.id for q in SETS["edge"].questions if runs(q.prompt) & theirs] == []


def test_no_prompt_depends_on_the_day_it_is_asked():
    for question in SETS["core"].questions + SETS["starter"].questions:
        dated = r"\b(current|recent|today|latest|this year|president|prime minister)"
        assert not re.search(dated, question.prompt, re.IGNORECASE)
