"""A static copy of the site: made quickly, served as plain files, and checked for dead ends."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import httpx
from lxml import html

from app.settings import Config, Settings
from app.views.pictures import Picture
from app.web import drawing, pictures
from app.web.export.exporting import export_site
from tests.support.crawl import skip_drawing


def skip_pictures(monkeypatch):
    """A picture's file then holds the words under it."""
    skip_drawing(monkeypatch)
    monkeypatch.setattr(Picture, "build", property(lambda _: str, lambda *_: None))
    monkeypatch.setattr(pictures, "standalone", lambda _, *words: repr(words).encode())
    for kind in ("svg", "png"):
        monkeypatch.setattr(drawing.Painter, kind, lambda _, words: words)
    monkeypatch.setattr(drawing.Painter, "script", lambda _: b"")


def export(engine, folder, site=None, **options):
    settings = Settings(Path("observatory.toml"), Config(site=site or {}))
    return export_site(engine, settings, folder, **options)


def contents(folder):
    """By name, without the export's own ledger."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not path.name.startswith(".observatory-export")
    }


def dead_ends(folder, root="https://host.example/sub/path"):
    """Links and controls that would not work if a file host served the folder at `root`."""
    files = contents(folder)
    pages = {name: html.fromstring(files[name]) for name in files if name.endswith(".html")}
    ids = {name: set(page.xpath("//@id")) for name, page in pages.items()}
    found = []
    for name, page in pages.items():
        found += [(name, "a form") for form in page.forms if "://" not in form.action]
        previews = "//meta[@property='og:image' or @property='og:url']/@content"
        for href in page.xpath(f"//@href | //@src | //@data-vega | {previews}"):
            url = urlsplit(urljoin(f"{root}/{name}", href))
            if url.netloc != urlsplit(root).netloc:
                continue
            path = unquote(url.path).removeprefix(f"{urlsplit(root).path}/")
            target = path if path in files else f"{path.rstrip('/')}/index.html".lstrip("/")
            if (
                path.startswith("/")
                or target not in files
                or url.query.partition("=")[0] not in ("", "v")
                or (url.fragment and unquote(url.fragment) not in ids[target])
            ):
                found.append((name, href))
    return found


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def file_host(folder):
    """A client for Python's own file server."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            with httpx.Client(base_url=address, trust_env=False, follow_redirects=True) as client:
                yield client
        finally:
            server.shutdown()
