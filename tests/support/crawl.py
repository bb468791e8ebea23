"""Follow a site's links as a reader would, and check that each keeps its promise.

    site = crawl(client)
    assert site.faults() == []

`site.pages` has every response by address, for checks of your own.
"""

import re
from collections import Counter, deque
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import parse_qs, unquote, urljoin, urlsplit

from lxml import html

from app.web import drawing

_COUNT = re.compile(r"(\d[\d,]*)(?: of [\d,]+| [a-z]+)?")
_PERCENT = re.compile(r"[<>]?\d+(?:\.\d+)?%")
_PICTURE = re.compile(r"\.(png|svg)$")


def text_of(element):
    return " ".join(element.text_content().split())


def _rounds_to(figure, text):
    """A crowded table gives whole percentages."""
    if "." in text or not _PERCENT.fullmatch(figure):
        return figure == text
    return (
        abs(float(figure.strip("<>%")) - float(text.strip("<>%"))) <= 0.55 + (text[0] in "<>") / 2
    )


@dataclass(frozen=True)
class Link:
    source: str
    target: str
    fragment: str
    element: html.HtmlElement

    @property
    def text(self):
        return text_of(self.element)

    @property
    def path(self):
        return urlsplit(self.target).path

    def __str__(self):
        return f"{self.source}: “{self.text[:40]}” -> {self.target}"


def _is_evidence(path):
    return re.fullmatch(r"/(runs|rates)/[^/]+|/sets/[^/]+/questions/.+", path) is not None


def kind_of(address):
    """What addresses share if one view answers them alike: `/runs/#?basis=parser&code`."""
    parts = urlsplit(address)
    path = re.sub(r"(/(?:classes|questions)/).*", r"\1#", parts.path)
    path = re.sub(r"(?<=/)\d+(-[a-z]+)?(?=/|$)", "#", path)
    query = parse_qs(parts.query)
    path = re.sub(r"(?<=/)[0-9a-f]{16}(?=/|$)", "#", path)
    if not _is_evidence(path):
        return (path,)
    return path, *sorted(f"{key}={query[key]}" if key == "basis" else key for key in query)


@dataclass
class Site:
    client: object
    #: Responses, by path and query.
    pages: dict = field(default_factory=dict)
    #: The links that were followed.
    links: list = field(default_factory=list)
    #: How many promises of each kind `faults` has checked.
    checked: Counter = field(default_factory=Counter)
    _trees: dict = field(default_factory=dict)

    def get(self, address):
        if address not in self.pages:
            response = self.pages[address] = self.client.get(address, follow_redirects=True)
            # The server drops the connection after one, which would hide the address at fault.
            assert response.status_code != 500, address
        return self.pages[address]

    def tree(self, address):
        """None unless it is a page."""
        if address not in self._trees:
            response = self.get(address)
            page = response.is_success and "html" in response.headers.get("content-type", "")
            self._trees[address] = html.fromstring(response.text) if page else None
        return self._trees[address]

    def links_on(self, address):
        tree, base = self.tree(address), str(self.get(address).url)
        for element in [] if tree is None else tree.xpath("//a[@href] | //link[@rel='alternate']"):
            parts = urlsplit(urljoin(base, element.get("href")))
            if parts.netloc == urlsplit(base).netloc:
                target = parts.path + (f"?{parts.query}" if parts.query else "")
                yield Link(address, target, unquote(parts.fragment), element)

    def faults(self):
        """Dead links, and links that lead to another count, figure or model than they show."""
        return sorted({f"{link}: {fault}" for link in self.links for fault in self._faults(link)})

    def _faults(self, link):
        if not (response := self.get(link.target)).is_success:
            yield f"status {response.status_code}"
            return
        if (page := self.tree(link.target)) is None:
            return
        if link.fragment and not page.xpath("//*[@id=$name]", name=link.fragment):
            yield f"there is no #{link.fragment}"
        run, rate = (re.fullmatch(rf"/{name}/[^/]+", link.path) for name in ("runs", "rates"))
        if (run or rate) and _PERCENT.fullmatch(link.text):
            self.checked["rates"] += 1
            shown = page.xpath("//dl[@class='figures']//*[@class='rate']/*[1]")[:1]
            if not any(_rounds_to(text_of(figure), link.text) for figure in shown):
                yield f"the page leads with {[*map(text_of, shown)]}"
        if run and (count := _COUNT.fullmatch(link.text)) and link.element.find("time") is None:
            self.checked["counts"] += 1
            yield from self._miscounts(link.target, int(count[1].replace(",", "")))
        if run or rate or "/questions/" in link.path:
            meant, shown = self._models_near(link.element), self._models_in(page.body)
            self.checked["models"] += bool(meant and shown)
            if meant and shown - meant:
                yield f"it shows {shown}, and not {meant}"
            named = {"series", "model"} & set(parse_qs(urlsplit(link.target).query))
            if (
                meant
                and "/questions/" in link.path
                and not named
                and link.source.startswith(
                    ("/compare", "/measures", "/models", "/changes", "/replies", "/runs")
                )
            ):
                yield "it names no series"

    def _miscounts(self, address, count):
        page = self.tree(address)
        if (said := text_of(page.get_element_by_id("replies")).split()[0]) != f"{count:,}":
            yield f"the page says {said}"
        shown, served = self.replies_on(address), self.replies_in_json(address)
        if len(shown) != count or len(set(shown)) != count:
            yield f"{len(shown)} replies are listed"
        if shown != [reply["reply_id"] for reply in served]:
            yield "its JSON has other replies"
        if others := {self._model_of[reply["series_id"]] for reply in served} - self._models_in(
            page.body
        ):
            yield f"it lists replies of {others}"

    def replies_on(self, address):
        """The ids of the replies on a page and on those that follow it."""
        found = []
        while address:
            links = self.tree(address).xpath("//figure[@class='reply']/figcaption/a/@href")
            found += [int(link.rpartition("/")[2]) for link in links]
            onward = (one for one in self.links_on(address) if one.element.get("rel") == "next")
            address = next((one.target for one in onward), None)
        return found

    def replies_in_json(self, address):
        (first,) = (link.target for link in self.links_on(address) if link.text == "JSON")
        pages = [self.get(first).json()]
        while following := pages[-1]["next"]:
            pages.append(self.get(following[following.index("/api/") :]).json())
        return [reply for page in pages for reply in page["items"]]

    @cached_property
    def _model_of(self):
        """By series id, under the id that the model has now."""
        series, models = (
            self.get(f"/api/v1/{name}?limit=1000").json()["items"] for name in ("series", "models")
        )
        now = {former: model["id"] for model in models for former in model["formerly"]}
        return {one["series_id"]: now.get(one["model"], one["model"]) for one in series}

    def _models_in(self, element):
        """The models whose pages an element links to."""
        found = set()
        for address in element.xpath(".//a/@href"):
            _, section, name = (*urlsplit(address).path.split("/", 2), "", "")[:3]
            if section == "models" and name:
                found.add(unquote(name))
            elif section == "measures" and name in self._model_of:
                found.add(self._model_of[name])
        return found

    def _models_near(self, element):
        """Those named by the smallest part of the page that holds a link and names any."""
        return next(filter(None, map(self._models_in, element.iterancestors())), set())


def skip_drawing(monkeypatch):
    """Drawing takes most of a crawl's time, and a chart has no links."""
    monkeypatch.setattr(drawing.Painter, "figure", lambda *_: drawing.ChartFigure("", "", "{}"))


def crawl(client, start=("/",), *, each=3, pictures=False, skip=("/review",)):
    """Follow links from `start`: to at most `each` addresses of a kind.

    Links to evidence have that allowance from each kind of page.
    Every link to an address that was fetched is checked. With `each=None`, all are followed.
    """
    site, waiting, taken = Site(client), deque(start), Counter()
    queued = set(start)
    while waiting:
        address = waiting.popleft()
        for link in site.links_on(address):
            if link.path.startswith(skip) or (_PICTURE.search(link.path) and not pictures):
                continue
            if link.target not in queued:
                kind = _is_evidence(link.path) and kind_of(address)[0], kind_of(link.target)
                if taken[kind] == each:
                    continue
                taken[kind] += 1
                queued.add(link.target)
                waiting.append(link.target)
            site.links.append(link)
    return site
