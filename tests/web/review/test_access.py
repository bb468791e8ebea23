from concurrent.futures import ThreadPoolExecutor
from http.cookies import SimpleCookie

import pytest
from sqlalchemy import text

from app.pipeline.review import accounts
from app.store.review import reviewers
from tests.support.review import PASSWORD, another, hidden, hire, send, sign_in
from tests.support.site import serve


@pytest.fixture
def client(engine):
    hire(engine)
    with serve(engine) as client:
        yield client


def signed_in(client):
    return client.get("/review").status_code == 200


def sql(engine, statement):
    with engine.begin() as connection:
        result = connection.execute(text(statement))
        return result.all() if result.returns_rows else None


def test_a_session_is_stored_hashed_and_ends_in_every_way_that_it_should(engine, client):
    assert (
        client.get("/review/queue").headers["location"] == "/review/sign-in?next=%2Freview%2Fqueue"
    )
    response = sign_in(client, " First ", next="/review/queue")
    cookie = SimpleCookie(response.headers["set-cookie"])["observatory_session"]
    assert response.headers["location"] == "/review/queue"
    assert (cookie["httponly"], cookie["samesite"], cookie["path"]) == (True, "lax", "/review")
    assert cookie.value not in str(sql(engine, "SELECT * FROM review_sessions"))
    assert client.get("/review").headers["cache-control"] == "no-store"
    assert signed_in(client)

    send(client, "/review/sign-out", "/review")
    with another(client, cookies={"observatory_session": cookie.value}) as kept:
        assert not signed_in(kept)

    sign_in(client)
    sql(engine, "UPDATE review_sessions SET expires_at = now()")
    assert not signed_in(client)

    sign_in(client)
    with engine.begin() as connection:
        reviewer = accounts.known_reviewer(connection, "first")
        accounts.change_password(connection, reviewer, "un mot de passe répété")
    assert not signed_in(client)
    assert sql(engine, "SELECT password_hash FROM reviewers")[0][0].startswith("$argon2id$")
    assert sign_in(client).status_code == 403
    assert sign_in(client, password="un mot de passe re\u0301pe\u0301te\u0301").status_code == 303

    with engine.begin() as connection:
        reviewers.set_password(connection, reviewer.id, None)
    assert not signed_in(client)


def test_cookies_are_secure_under_an_https_address(engine):
    hire(engine)
    with serve(engine, site={"public_url": "https://observatory.example"}) as client:
        page = client.get("/review/sign-in")
        cookie = page.headers["set-cookie"]
        form = hidden(page) | {"login": "first", "password": PASSWORD}
        response = client.post("/review/sign-in", data=form, headers={"cookie": cookie})
    assert response.status_code == 303
    assert "; Secure" in cookie
    assert "; Secure" in response.headers["set-cookie"]


def test_signing_in_leads_only_to_review_pages(client):
    for place in ("//example.org", "https://example.org/review", "/review/../x", "/review\n", "/"):
        assert sign_in(client, next=place).headers["location"] == "/review"


def test_signing_in_and_out_need_the_token_of_this_browser(client):
    credentials = {"login": "first", "password": PASSWORD}
    with another(client) as elsewhere:
        foreign = hidden(elsewhere.get("/review/sign-in"))
        assert client.post("/review/sign-in", data=foreign | credentials).status_code == 403
        own = hidden(client.get("/review/sign-in"))
        assert client.post("/review/sign-in", data=foreign | credentials).status_code == 403
        cross = {"sec-fetch-site": "same-site"}
        assert client.post("/review/sign-in", data=own | credentials, headers=cross).is_error
        assert not signed_in(client)

        sign_in(client)
        sign_in(elsewhere)
        for form in ({}, own, hidden(elsewhere.get("/review")), {"csrf": "é"}):
            assert client.post("/review/sign-out", data=form).status_code == 403
    assert signed_in(client)


def test_unreadable_and_oversized_forms_are_refused(client):
    assert sign_in(client, login="x" * 70_000).status_code == 413
    assert client.post("/review/sign-in", content=iter([b"x" * 40_000] * 2)).status_code == 413
    for body in (b"\xff", b"login=%ff", b"a=1&" * 30):
        assert client.post("/review/sign-in", content=body).status_code == 400
    assert sign_in(client, login="fir\0st").status_code == 403


def test_sign_in_is_throttled_alike_for_known_and_unknown_logins(engine, client):
    form = hidden(client.get("/review/sign-in")) | {"password": "not the password"}

    def guesses(login):
        def guess(_):
            response = client.post("/review/sign-in", data=form | {"login": login})
            return response.status_code, response.text.replace(f'value="{login}"', "")

        with ThreadPoolExecutor(8) as pool:
            return sorted(pool.map(guess, range(8)))

    known = guesses("first")
    assert [status for status, _ in known] == [403] * 5 + [429] * 3
    assert guesses("nobody") == known
    refused = sign_in(client)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "900")
    assert accounts.sign_in(engine, "first", PASSWORD, "another address")

    sql(engine, "UPDATE sign_in_attempts SET tried_at = now() - interval '16 minutes'")
    assert sign_in(client).status_code == 303


def test_guesses_from_many_addresses_are_throttled_too(engine):
    hire(engine)
    for number in range(30):
        assert accounts.sign_in(engine, "first", "wrong", f"address {number}") is None
    with pytest.raises(accounts.Throttled):
        accounts.sign_in(engine, "first", PASSWORD, "a new address")
