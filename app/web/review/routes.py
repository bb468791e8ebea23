"""Everything under /review."""

from app.web.review import audits, changes, desk, handoffs, queue, sign_in

ROUTERS = (
    sign_in.router,
    desk.router,
    queue.router,
    audits.router,
    changes.router,
    handoffs.router,
)
