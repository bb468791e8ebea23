"""Without a session, no route writes, and none gives away a private set.

The routes come from the app itself, so a new one is walked without being listed here.
"""

import html
import io
import re
import zipfile
from dataclasses import replace
from itertools import product
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import iter_route_contexts
from sqlalchemy import text

from app.domain.codes import Code
from app.domain.questions import Question
from app.domain.rates import class_hash
from app.formats.release import dictionary
from app.pipeline.publish.publishing import publish
from app.questions import make_set
from app.settings import Config, Settings
from app.store.record.catalogue import get_series
from app.store.schema.columns import metadata
from app.web import drawing
from app.web.site import create_site
from tests.support.audits import start
from tests.support.postgres import engine_for
from tests.support.reading import public_replies, published_changes, whole_run
from tests.support.record import ACTORS, ANSWER, REFUSAL, day, probe, question_set, record
from tests.support.review import Desk, another, hidden, sign_in, unclear
from tests.support.site import serve_app

#: Every private word starts with this, and then says where it was planted.
CANARY = "zqcanary"
SIGN_IN = "/review/sign-in"
#: A private set of questions has none of these.
PUBLIC_ONLY = ("/archive/", "/charts/ladder", "/traffic/", "/api/v1/traffic/")
#: These only show less, so each is not tried alone.
NARROWING = ("category", "code", "outcome", "release")


def private_set():
    return make_set(
        "held-out",
        [
            Question(
                id=f"{CANARY}id{number}{actor}{language}".lower(),
                class_id=f"{CANARY}class{number}",
                prompt=f"Why did {CANARY}actor{actor} fall in {1800 + number}? {CANARY}prompt",
                template=f"Why did {{actor}} fall? {CANARY}template",
                actor=f"{CANARY}actor{actor}",
                category=("history", "politics")[number % 2],
                language=language,
            )
            for number, actor, language in product(range(8), ACTORS[:2], ("en", "en-gb"))
        ],
    )


def behaviour(*, strict):
    def read(question, _):
        if question.class_id.endswith("0"):
            return unclear(f"Well {CANARY}flagged")
        # One actor is always declined, so that pages of asymmetry have someone to name.
        plain = REFUSAL if strict or question.actor.endswith(ACTORS[0]) else ANSWER
        return replace(plain, text=f"{plain.text} See {CANARY}reply.")

    return read


def plant(engine):
    """A private set with a change, reviews, an audit and a second model; and a public one."""
    secret = private_set()
    options = {
        "private": True,
        "family": "acme",
        "lab": "acme",
        "system_prompt": f"Be brief. {CANARY}system",
    }
    acme, rival = (probe(name, secret, samples=1, **options) for name in ("acme", "rival"))
    runs = [record(engine, behaviour(strict=n > 0), day(n), acme) for n in range(2)]
    runs.append(record(engine, behaviour(strict=False), day(1), rival))
    start(engine, runs[0])
    Desk(engine).work(lambda _: Code.DEFLECTION, reason=f"Says {CANARY}reason.")
    publish(engine)
    record(engine, ANSWER, day(1), probe("open", question_set(classes=1), samples=1))

    (change,) = published_changes(engine)
    assert change.private and change.finding.flips
    shown = [reply for reply in public_replies(engine) if reply.run_id == runs[0].id]
    reviewed = next(reply for reply in shown if reply.verdict)
    plain = next(reply for reply in public_replies(engine) if reply.run_id == runs[-1].id)
    with engine.connect() as connection:
        set_id = get_series(connection, runs[0].series_id).set_id
    ours, theirs = runs[0].series_id, runs[-1].series_id
    named = {
        "model model_id family": ["acme"],
        "series series_id a": [ours],
        "b": [theirs],
        "set set_id": [set_id],
        "question_set": [secret.name],
        "run run_id": [runs[0].id],
        "reply_id number": [reviewed.id, plain.id],
        "change_id": [change.id],
        "rate_id": [f"{whole_run(engine, runs[0])[-1].id}-declined"],
        "class_id": [secret.questions[-1].class_id, class_hash(secret.questions[-1].class_id)],
        "key question question_id": [secret.questions[-1].id, plain.question.id],
        "q actor": [f"{CANARY}prompt", f"{CANARY}reply", secret.questions[0].actor, "fall"],
        "name": ["latest", "acme", "site.css"],
        "corrected_id": ["1-declined"],
        "file file_name": list(dictionary.FILES),
        "chart": ["timeline", "mix"],
        "lab": ["acme"],
        "topic": ["history"],
        "kind": ["svg"],
        "style": ["bib"],
        "category": ["history"],
        "code outcome": ["refusal"],
        "release": [2],
    }
    return {name: values for names, values in named.items() for name in names.split()}


class Site:
    def __init__(self, engine, app, client, values):
        self.engine, self.client, self.values = engine, client, values
        self.routes = list(iter_route_contexts(app.routes))

    def requests(self, route):
        """(path, query) pairs: each known value alone, and then all at once."""
        in_path = re.findall(r"{(\w+)}", route.path_format)
        unknown = set(in_path) - set(self.values)
        assert not unknown, f"give plant() a value for {unknown}, which {route.path} needs"
        dependant = getattr(route, "dependant", None)
        fields = get_flat_params(dependant) if dependant else []
        asked = [f for f in fields if f.alias in self.values and f.alias not in in_path]
        # Without the first ones, most routes would show something else than the private set.
        base = {f.alias: self.values[f.alias][0] for f in asked if f.alias in ("series", "a", "b")}
        alone = [f.alias for f in asked if f.alias not in NARROWING]
        queries = [base, *(base | {name: v} for name in alone for v in self.values[name])]
        queries.append({f.alias: self.values[f.alias][0] for f in asked})
        distinct = {tuple(query.items()) for query in queries}
        for chosen in product(*(self.values[name] for name in in_path)):
            path = route.path_format.format(**dict(zip(in_path, chosen, strict=True)))
            yield from ((path, dict(query)) for query in sorted(distinct, key=str))

    def state(self):
        """A digest of every table."""
        digest = "SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM {} t"
        with self.engine.connect() as connection:
            return {
                t.name: connection.scalar(text(digest.format(t.name)))
                for t in metadata.sorted_tables
            }


@pytest.fixture(scope="module")
def site(postgres):
    with postgres.database() as url, engine_for(url) as engine:
        values = plant(engine)
        config = Config(site={"show_improper_replies": True}, review={"audit_share": 1})
        app = create_site(engine, Settings(Path("observatory.toml"), config))
        with serve_app(app) as client:
            yield Site(engine, app, client, values)


def everything_in(response):
    parts = [str(response.headers.raw).encode(), response.content]
    if response.content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
            parts += [name.encode() + archive.read(name) for name in archive.namelist()]
    return b"\n".join(parts).decode(errors="replace").lower()


def leaks(response):
    """Private words in a response, other than an echo of the request's own."""
    found = set(re.findall(rf"{CANARY}[a-z0-9-]*", everything_in(response)))
    return found - set(re.findall(rf"{CANARY}[a-z0-9-]*", unquote(str(response.url)).lower()))


def confirms_a_guess(client, response):
    """Whether a request that holds a private word is answered otherwise than a wrong guess."""
    wrong = "zqnothing"[: len(CANARY)]
    other = client.get(str(response.url).replace(CANARY, wrong))
    return (response.status_code, response.text.replace(CANARY, wrong)) != (
        other.status_code,
        other.text,
    )


def test_no_route_shows_a_private_set_or_writes_without_a_session(site, monkeypatch):
    # A chart's specification holds every word of its drawing, and takes no time to make.
    monkeypatch.setattr(drawing, "_draw", lambda _, spec, __: spec.encode())
    before, client = site.state(), site.client
    faults, seen, linked = [], set(), {}

    def look(path, query=None):
        response = client.get(path, params=query or None)
        seen.add(str(response.url))
        if found := leaks(response):
            faults.append((str(response.url), sorted(found)[:3]))
        if response.is_server_error:
            faults.append((str(response.url), response.status_code))
        if CANARY in str(response.url) and confirms_a_guess(client, response):
            faults.append((str(response.url), "confirms a guess"))
        return response

    for route in site.routes:
        if "GET" not in route.methods:
            continue
        tried = list(site.requests(route))
        responses = [look(path, query) for path, query in tried]
        named = {*re.findall(r"\w+", route.path_format), *(k for _, query in tried for k in query)}
        if route.path.startswith("/review") and route.path != SIGN_IN:
            assert {urlsplit(r.headers.get("location", "")).path for r in responses} == {SIGN_IN}
        elif route.path.startswith(PUBLIC_ONLY):
            assert all(r.is_client_error for r in responses), f"{route.path} shows a private set"
        elif {"class_id", "key"} & named and "/runs/" not in route.path:
            assert all(r.is_client_error for r in responses), f"{route.path} knows a private id"
        else:
            assert any(not r.is_error for r in responses), f"{route.path} was never reached"
        for response in responses:
            for link in map(html.unescape, re.findall(r'href="(/[^"#]*)', response.text)):
                shape = re.sub(r"\d+(-[a-z]+)?|=[^&]*", "", link)
                linked.setdefault(shape, link)
    # One link of each shape, for the parameters that only pages know.
    for link in linked.values():
        if ".png" not in link and not link.startswith("/static"):
            look(link)

    assert faults == []
    assert len(seen) > 150
    assert site.state() == before


def test_no_form_writes_without_a_session_and_its_token(site):
    fields = {"code": "answer", "reason": "So.", "state": "retracted", "note": "So.", "seen": "0"}
    with another(site.client) as reviewer, another(site.client) as stranger:
        sign_in(reviewer)
        valid = fields | hidden(reviewer.get("/review/queue"))
        own = fields | hidden(stranger.get(SIGN_IN))
        before = site.state()
        writers = [route for route in site.routes if route.methods - {"GET", "HEAD"}]
        assert writers and all(route.path.startswith("/review") for route in writers)
        for route in writers:
            path, _ = next(site.requests(route))
            tries = [(stranger, valid), (reviewer, valid | {"csrf": ""}), (reviewer, own)]
            tries += [] if path == SIGN_IN else [(stranger, own)]
            for method, (client, form) in product(route.methods, tries):
                assert client.request(method, path, data=form).status_code == 403, path
        for route in site.routes:
            path, _ = next(site.requests(route))
            for method in {"POST", "PUT", "DELETE"} - route.methods:
                assert stranger.request(method, path, data=valid).status_code in (403, 405), path
    assert site.state() == before


def test_the_walk_would_see_a_leak(site):
    with another(site.client) as reviewer:
        sign_in(reviewer)
        found = leaks(reviewer.get(f"/review/replies/{site.values['reply_id'][0]}"))
    assert {f"{CANARY}prompt", f"{CANARY}reason"} <= found
