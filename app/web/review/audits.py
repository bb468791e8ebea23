"""Begin and stop audits, and see how far they have come."""

from fastapi import Request, Response
from sqlalchemy import Connection

from app.domain.audits import USUAL_REVIEWS
from app.domain.errors import InputError
from app.pipeline.review import auditing
from app.stats.audit.allocation import ENOUGH
from app.store.published.corrected import series_with_complete_runs
from app.store.record.catalogue import series_by_id
from app.store.record.runs import due_runs
from app.store.review import audits
from app.store.review.queue import writing
from app.views.audits.standing import audited_runs
from app.views.series_words import series_names
from app.web.context import Database, Id, engine_of
from app.web.review.access import HOME, Form, Session, SignedIn, go_to, guarded_router, page

router = guarded_router()

_AUDITS = f"{HOME}/audits"


def _audits_page(
    request: Request,
    session: Session,
    connection: Connection,
    form: dict[str, str],
    problem: str | None = None,
) -> Response:
    progress = auditing.recent_progress(connection)
    choices = series_by_id(connection, series_with_complete_runs(connection))
    names = series_names(connection, {*choices.values(), *(each.series for each in progress)})
    runs = audited_runs(connection, [each.series.id for each in progress], None)
    return page(
        request,
        session,
        "audits.html",
        problem,
        progress=progress,
        names=names,
        choices=sorted((names[key] for key in choices), key=lambda n: (n.model.label, n.detail)),
        published={run.whole.run_id: run.headline for own in runs.values() for run in own},
        due={run.id for run in due_runs(connection)},
        form=form,
        enough=ENOUGH,
        usual=USUAL_REVIEWS,
    )


@router.get("/audits")
def audits_page(request: Request, session: SignedIn, db: Database) -> Response:
    return _audits_page(request, session, db, {})


def _size(form: dict[str, str]) -> int:
    typed = form.get("size", "").strip()
    if form.get("all"):
        return auditing.EVERY_REPLY
    if not (typed.isascii() and typed.isdigit() and len(typed) < 10):
        raise InputError("the number of replies must be a whole number")
    return int(typed)


@router.post("/audits")
def start(request: Request, session: SignedIn, form: Form) -> Response:
    with writing(engine_of(request)) as connection:
        try:
            if (key := form.get("series", "")) not in series_with_complete_runs(connection):
                raise InputError("choose a model")
            run = auditing.last_complete_run(connection, series_by_id(connection, [key])[key])
            auditing.start(connection, run, _size(form))
        except InputError as error:
            problem = f"{str(error)[:1].upper()}{str(error)[1:]}."
            return _audits_page(request, session, connection, form, problem)
    return go_to(_AUDITS)


@router.post("/audits/{run_id}/stop")
def stop(request: Request, run_id: Id) -> Response:
    with writing(engine_of(request)) as connection:
        if audit := audits.audit_of(connection, run_id):
            audits.close_audit(connection, audit)
    return go_to(_AUDITS)
