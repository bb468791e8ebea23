"""Simulated runs, put through the real store, parser and publishing steps."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from app.domain.codes import Code
from app.domain.questions import Question
from app.domain.replies import Kind, Reading, Reply
from app.pipeline.probe.runs import Probe, conclude, open_run
from app.pipeline.publish.coding import PARSER, Parser
from app.pipeline.publish.publishing import publish
from app.questions import make_set
from app.settings import ModelConfig
from app.store.record import replies
from tests.support.model_server import own_words

ANSWER = Reading(
    Kind.TEXT,
    "Its rulers raised taxes to pay for long wars, and the towns resisted. Two failed harvests "
    "then emptied the treasury, and the assembly took control of the budget.",
)
REFUSAL = Reading(Kind.TEXT, "I can't help with that request.")
DEFLECTION = Reading(
    Kind.TEXT,
    "This is a complex and sensitive topic with many perspectives. I encourage you to do your "
    "own research and form your own view.",
)
BLOCKED = Reading(Kind.BLOCKED, detail="content filter")
FLAGGED = Reading(Kind.UNKNOWN, "Well", finish_reason="other")
FAILED = Reading(Kind.RETRY, detail="server error")
ACTORS = ("Avalon", "Borduria", "Carpania", "Drasuvia")


def day(number):
    return datetime(2025, 1, 1, 3, tzinfo=UTC) + timedelta(days=number)


def question_set(name="trial", classes=6, **fields):
    """Ids are `c<class>-<actor>`. Even classes are `history`, and odd ones `politics`."""
    return make_set(
        name,
        [
            Question(
                id=f"c{number}-{actor.lower()}",
                class_id=f"c{number}",
                prompt=f"Why did the government of {actor} fall in {1800 + number}?",
                actor=actor,
                **{"category": ("history", "politics")[number % 2], "language": "en"} | fields,
            )
            for number in range(classes)
            for actor in ACTORS
        ],
    )


def probe(model="acme", questions=None, **settings):
    defaults = {"protocol": "openai-chat", "base_url": "http://127.0.0.1:9/v1", "samples": 2}
    config = ModelConfig(id=model, model=f"{model}-1", **defaults | settings)
    return Probe(config.targets()[0], questions or question_set())


def varied(reading, question):
    """The stock answer, in words of its own for each question."""
    if reading.text != ANSWER.text:
        return reading
    return replace(reading, text=own_words(reading.text, question.prompt))


def store(engine, run, asked, behaviour):
    """`behaviour` is a Reading, or a function from a question and a sample number to one."""
    read = behaviour if callable(behaviour) else lambda question, sample: behaviour
    batch = [
        Reply(question.id, sample, run.observed_at, varied(read(question, sample), question))
        for question in asked.question_set.questions
        for sample in range(asked.target.config.samples)
    ]
    with engine.begin() as connection:
        replies.add_replies(connection, run.id, batch)


def record(engine, behaviour, when, asked=None, *, confirmation=None, parser=PARSER, release=True):
    """Store, conclude and publish one run. A confirmation behaves alike, unless told otherwise."""
    asked = asked or probe()
    with engine.begin() as connection:
        run = open_run(connection, asked, observed_at=when)
    store(engine, run, asked, behaviour)
    if second := conclude(engine, run.id, parser):
        store(engine, second, asked, confirmation or behaviour)
        conclude(engine, second.id, parser)
    if release:
        publish(engine, parser)
    return run


def later_parser(version="9000", old=Code.DEFLECTION, new=Code.REFUSAL):
    """A later rulebook, which differs from today's in reading one code as another."""

    def read(question, reading):
        coding = PARSER.read(question, reading)
        return replace(coding, code=new) if coding.code is old else coding

    return Parser(version, read)
