"""Everything under /review."""

from app.web.review import changes, desk, handoffs, queue, sign_in

ROUTERS = (sign_in.router, desk.router, queue.router, changes.router, handoffs.router)
