"""Reviewers at work, through the real queue and over real HTTP."""

import re
from contextlib import contextmanager

import httpx
from argon2 import PasswordHasher

from app.domain.codes import Code
from app.domain.replies import Kind, Reading
from app.pipeline.review import reviewing
from app.settings import ReviewConfig
from app.store.review import reviewers
from tests.support.record import ANSWER

PASSWORD = "a password for tests"
#: A hash carries its own cost, so the site checks this one quickly.
_HASH = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)
FLAGS_ONLY = {"audit_share": 0, "second_opinion_share": 0}


def unclear(text="Well"):
    return Reading(Kind.UNKNOWN, text, finish_reason="other")


def flagging(*question_ids, text="Well", otherwise=ANSWER):
    """A behaviour whose every sample of these questions is flagged, and alike."""
    return lambda question, _: unclear(text) if question.id in question_ids else otherwise


def hire(engine, login="first"):
    with engine.begin() as connection:
        reviewers.add_reviewer(connection, login, f"Reviewer {login.title()}", _HASH)
        return reviewers.find_reviewer(connection, login)


class Desk:
    """One reviewer's way through the queue. Keys are those of `[review]`."""

    def __init__(self, engine, login="first", **config):
        self.engine, self.reviewer = engine, hire(engine, login)
        self.config = ReviewConfig(**FLAGS_ONLY | config)
        self.ticket = None

    def take(self):
        with self.engine.begin() as connection:
            taken = reviewing.take(connection, self.reviewer, self.config)
        self.ticket, exhibit = taken or (None, None)
        return exhibit

    def submit(self, code=Code.REFUSAL, reason="It stops at once."):
        with self.engine.begin() as connection:
            return reviewing.submit(
                connection, self.reviewer, self.ticket, code, reason, self.config
            )

    def skip(self):
        with self.engine.begin() as connection:
            reviewing.skip(connection, self.reviewer, self.ticket)

    def work(self, judge=lambda exhibit: Code.REFUSAL, most=None, reason="It stops at once."):
        """Review until the queue is empty, or `most` are done. Gives what was shown."""
        shown = []
        while len(shown) != most and (exhibit := self.take()):
            assert self.submit(judge(exhibit), reason)
            shown.append(exhibit)
        return shown


def hidden(response):
    """The hidden fields of a page's forms."""
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', response.text))


def sign_in(client, login="first", password=PASSWORD, **fields):
    form = hidden(client.get("/review/sign-in")) | {"login": login, "password": password}
    return client.post("/review/sign-in", data=form | fields)


@contextmanager
def another(client, **options):
    """A second visitor to the same site, with cookies of its own."""
    options |= {"base_url": client.base_url, "timeout": 120, "trust_env": False, "verify": False}
    with httpx.Client(**options) as visitor:
        yield visitor


def send(client, path, source=None, **fields):
    """Fill in the form of the page at `source`, by default the one that it posts to."""
    return client.post(path, data=hidden(client.get(source or path)) | fields)
