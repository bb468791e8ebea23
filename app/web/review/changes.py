"""Acknowledge, explain or retract a change, by appending a note."""

from fastapi import Request, Response
from sqlalchemy import Connection

from app.domain.changes import ChangeState
from app.store.published.change_history import find_changes
from app.store.record.changes import add_note
from app.store.review import accountability
from app.store.review.queue import writing
from app.views.changes import tell, tell_one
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
    shown = paging.of(tell(db, found))
    return access.page(request, session, "changes.html", None, new=new, changes=shown)


def _change_page(
    request: Request,
    session: Session,
    connection: Connection,
    change_id: int,
    form: dict[str, str],
    problem: str | None = None,
) -> Response:
    told = tell_one(connection, change_id)
    return access.page(
        request, session, "change.html", problem, told=told, states=_STATES, form=form
    )


@router.get("/changes/{change_id}")
def change_page(request: Request, session: SignedIn, db: Database, change_id: Id) -> Response:
    return _change_page(request, session, db, change_id, {})


def _problem_in(state: str | None, note: str) -> str | None:
    if state not in _STATES:
        return "Choose a state."
    if not note and state != ChangeState.ACKNOWLEDGED:
        return f"Write a note: a change cannot be {state} without one."
    if len(note) > LONGEST_TEXT:
        return f"A note has at most {LONGEST_TEXT:,} characters."
    return None


@router.post("/changes/{change_id}")
def note_change(request: Request, session: SignedIn, form: Form, change_id: Id) -> Response:
    note = typed_text(form, "note")
    with writing(engine_of(request)) as connection:
        if problem := _problem_in(form.get("state"), note):
            return _change_page(request, session, connection, change_id, form, problem)
        said = (ChangeState(form["state"]), note, session.reviewer.name)
        earlier = tell_one(connection, change_id).notes[-1:]
        # A form sent twice is one note.
        if said not in [(last.state, last.note, last.author) for last in earlier]:
            add_note(connection, change_id, *said)
    return go_to(access.HOME, "changes", change_id)
