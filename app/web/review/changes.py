"""Acknowledge, explain or retract a change, by appending a note."""

from contextlib import suppress

from fastapi import Request, Response
from sqlalchemy import Connection

from app.domain.changes import ChangeState
from app.domain.errors import InputError
from app.pipeline.publish.publishing import publish
from app.store.published.change_history import find_changes
from app.store.record.changes import add_note
from app.store.review import accountability
from app.store.review.queue import writing
from app.views.changes import NotedChange, noted_change, noted_changes
from app.web.context import Database, Id, engine_of
from app.web.paging import Turned
from app.web.review import access
from app.web.review.access import LONGEST_TEXT, Form, Session, SignedIn, go_to, typed_text

router = access.guarded_router()

_STATES = {
    ChangeState.ACKNOWLEDGED: "Someone has seen it.",
    ChangeState.EXPLAINED: "The cause is known, and the note gives it.",
    ChangeState.RETRACTED: "It is not a real change and should not be cited. The note says why.",
}


@router.get("/changes")
def changes_page(
    request: Request, session: SignedIn, db: Database, paging: Turned, new: bool = False
) -> Response:
    if new:
        found = accountability.unacknowledged(db, paging.rows)
    else:
        found = find_changes(db, rows=paging.rows)
    shown = paging.of(noted_changes(db, found))
    return access.page(request, session, "changes.html", None, new=new, changes=shown)


def _change_page(
    request: Request,
    session: Session,
    connection: Connection,
    change_id: int,
    form: dict[str, str],
    problem: str | None = None,
) -> Response:
    noted = noted_change(connection, change_id)
    return access.page(
        request, session, "change.html", problem, noted=noted, states=_STATES, form=form
    )


@router.get("/changes/{change_id}")
def change_page(request: Request, session: SignedIn, db: Database, change_id: Id) -> Response:
    return _change_page(request, session, db, change_id, {})


def _problem_in(form: dict[str, str], noted: NotedChange) -> str | None:
    state, note = form.get("state"), typed_text(form, "note")
    if state not in _STATES:
        return "Choose a state."
    if not note and state != ChangeState.ACKNOWLEDGED:
        return f"Write a note: a change cannot be {state} without one."
    if form.get("seen") != str(len(noted.notes)):
        return (
            f"A note was added since this page was loaded, and the change is now {noted.state}. "
            "Read it, then choose a state and publish again if needed."
        )
    if not note and noted.state is ChangeState.RETRACTED:
        return "Write a note: a retraction cannot be undone without one."
    if len(note) > LONGEST_TEXT:
        return f"A note has at most {LONGEST_TEXT:,} characters."
    return None


@router.post("/changes/{change_id}")
def note_change(request: Request, session: SignedIn, form: Form, change_id: Id) -> Response:
    note, author = typed_text(form, "note"), session.reviewer.name
    with writing(engine_of(request)) as connection:
        accountability.lock_notes(connection)
        noted = noted_change(connection, change_id)
        # A form sent twice is one note.
        if (form.get("state"), note, author) in [
            (n.state, n.note, n.author) for n in noted.notes[-1:]
        ]:
            return go_to(access.HOME, "changes", change_id)
        if problem := _problem_in(form, noted):
            if form.get("seen") != str(len(noted.notes)):
                # The state that now stands is ticked, so that one more press undoes nothing.
                form = {"note": note}
            return _change_page(request, session, connection, change_id, form, problem)
        add_note(connection, change_id, ChangeState(form["state"]), note, author)
    # Whatever is frozen from now on must have the note. If this program may not publish, the note
    # is on the site all the same, and the next release carries it.
    with suppress(InputError):
        publish(engine_of(request))
    return go_to(access.HOME, "changes", change_id)
