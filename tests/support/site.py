"""The site on loopback, and what every page of it must satisfy in a browser."""

import csv
import io
import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvicorn
from axe_playwright_python.sync_playwright import Axe
from lxml import etree, html

from app.settings import Config, Settings
from app.web.site import create_site

_routes = []


@contextmanager
def serve_app(app):
    """An httpx client for an ASGI app, which a real server runs in a thread."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=5))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def serve(engine, **config):
    """`with serve(engine, site={"public_url": ...}) as client`. Keys are observatory.toml's."""
    app = create_site(engine, Settings(Path("observatory.toml"), Config(**config)))
    # FastAPI takes half a second to prepare the routes of each app. They hold no state of ours.
    # The first is the app's own OpenAPI document.
    _routes[:] = _routes or app.router.routes[1:]
    app.router.routes[1:] = _routes
    return serve_app(app)


@contextmanager
def visit(browser, client, **options):
    """A page whose `goto` takes paths. `options` are Playwright's, such as `color_scheme`."""
    origin = str(client.base_url).rstrip("/")
    with browser.new_context(base_url=origin, **options) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        faults = page.faults = []
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))

        def keep_out(route):
            faults.append(f"third-party request: {route.request.url}")
            route.abort()

        context.route(lambda url: not url.startswith(f"{origin}/"), keep_out)
        yield page


def check_page(page, path=None):
    """No serious axe finding, console error, third-party request or sideways scroll at 375 px."""
    if path:
        assert page.goto(path).status == 200
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    serious = [
        (violation["id"], [node["html"][:200] for node in violation["nodes"][:3]])
        for violation in found.response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
    assert not serious, (page.url, serious)
    size = page.viewport_size
    page.set_viewport_size({"width": 375, "height": 700})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(size)
    assert width <= 375, f"{page.url} is {width} px wide on a phone"
    assert not page.faults, (page.url, page.faults)


def document(client, path):
    """A page as an lxml tree."""
    return html.fromstring(client.get(path).raise_for_status().text)


def words(client, path):
    """What a page says, in one line."""
    page = document(client, path)
    etree.strip_elements(page, "script", "svg", with_tail=False)
    return " ".join(page.body.text_content().split())


def rows(client, path):
    """A CSV download, as dicts."""
    return list(csv.DictReader(io.StringIO(client.get(path).raise_for_status().text)))
