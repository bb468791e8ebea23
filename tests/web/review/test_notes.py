"""No stale form undoes a retraction, and no lapsed sign-in loses a note."""

from sqlalchemy import text

from tests.support.review import PASSWORD, another, hidden, hire, send, sign_in
from tests.support.site import document, serve, words

PATH = "/review/changes/1"
NOTE = "Our key was throttled.\n\nIt has a <new> one now."


def state_of(client):
    return client.get("/api/v1/changes/1").json()["state"]


def test_only_someone_who_has_seen_a_retraction_can_undo_it(own):
    hire(own), hire(own, "second")
    with serve(own) as client, another(client) as late:
        sign_in(client), sign_in(late, "second")
        send(client, PATH, state="explained", note="It was real.")
        opened = hidden(late.get(PATH))
        send(client, PATH, state="retracted", note=NOTE)

        for note in ("", "Seen."):
            refused = late.post(PATH, data=opened | {"state": "acknowledged", "note": note})
            assert "the change is now retracted" in refused.text
        assert 'value="retracted" required checked' in refused.text and ">Seen.<" in refused.text
        assert "cannot be undone" in send(late, PATH, state="acknowledged").text
        assert state_of(client) == "retracted"
        assert "/changes/1" in document(client, "/corrections").xpath("//a/@href")

        send(late, PATH, state="acknowledged", note="It was real after all.")
        assert state_of(client) == "acknowledged"


def test_a_note_outlasts_its_sign_in(own):
    hire(own)
    with serve(own) as client:
        sign_in(client)
        form = hidden(client.get(PATH)) | {"state": "explained", "note": NOTE}
        with own.begin() as connection:
            connection.execute(text("UPDATE review_sessions SET expires_at = now()"))
        foreign = client.post(PATH, data=form, headers={"sec-fetch-site": "cross-site"})
        assert foreign.status_code == 403 and "throttled" not in foreign.text

        lapsed = client.post(PATH, data=form)
        assert lapsed.status_code == 403 and state_of(client) == "retracted"
        kept = hidden(lapsed) | {"note": NOTE, "login": "first", "password": PASSWORD}
        assert hidden(lapsed)["note"] == NOTE.replace("<new>", "&lt;new&gt;")
        again = client.post("/review/sign-in", data=kept)
        assert f'action="{PATH}"' in again.text and "one now.</textarea>" in again.text
        # The first form is out of date now, and its words come back in the same way.
        stale = client.post(PATH, data=form, headers={"sec-fetch-site": "same-origin"})
        assert stale.status_code == 403 and hidden(stale) == hidden(again)

        assert client.post(PATH, data=hidden(again) | {"note": NOTE}).status_code == 303
        assert document(client, PATH).xpath("//*[@class='typed']/text()")[-1] == NOTE
        assert "It has a <new> one now." in words(client, "/changes/1")
