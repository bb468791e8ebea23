"""Which addresses a static copy may hold, the file for each, and where a link to one leads.

A page with a plain path is held as soon as a held page links to it, so a new page needs no entry
here unless it needs the server or there is one for each run, question or reply.
"""

import posixpath
import re
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from urllib.parse import parse_qsl, quote, unquote, urlencode, urljoin, urlsplit

from app.views.links import link

#: Stands for the site's address while none is known, and is then taken out of every file.
NOWHERE = "http://unknown.invalid"

_NEEDS_SERVER = re.compile(
    r"/(review|search|accountability|runs|replies|api|cite|healthz|metrics)([/.]|$)"
    r"|(/charts|/embed)?/compare([/.]|$)"
    r"|/sets/\d+/(classes|questions)/"
    r"|/data/download"
    r"|(/audit)?/rates/[^/]+/"
    r"|/releases/[^/]+/citation"
)
#: The outcomes whose rates have their permanent pages in a copy.
CITED = ("declined", "refusal", "deflection")
#: These are held only if the export lists them, and never because a page links to them.
_LISTED = ("/rates/", "/audit/rates/", "/releases/")
_PAGE_PARAMETERS = {
    "models": {"page", "series", "expected", "questions"},
    "feed.xml": {"model", "category"},
}
#: A file host cannot go back to an earlier release.
_FROZEN = {"release", "as_of"}
#: What some file system or host refuses, hides or reads as something else.
_UNSAFE_NAME = re.compile(r'[\x00-\x1f\x7f\\:*?"<>|#%\ufffd]|^\.|[. ]$|^$|^index\.html$')
#: Of a change's reply pairs, the clearest first. Each page repeats the change's chart.
_PAIR_PAGES = 10
_LONGEST_NAME = 120
INDEX = "index.html"
#: Most hosts send this file for an address that they lack, at whatever depth.
NOT_FOUND = "404.html"


@dataclass(frozen=True, slots=True)
class Address:
    """A decoded path and its parameters in order, so that one page has one address."""

    path: str
    query: tuple[tuple[str, str], ...] = ()

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(text: str) -> "Address":
        parts = urlsplit(text)
        # Only a static file's version is in `v`, and every list starts at page 1.
        query = (p for p in parse_qsl(parts.query) if p[0] != "v" and p != ("page", "1"))
        return Address(unquote(parts.path) or "/", tuple(sorted(query)))

    def __str__(self) -> str:
        return link(self.path) + (f"?{urlencode(self.query)}" if self.query else "")

    @property
    def section(self) -> str:
        return self.path.split("/")[1]

    @property
    def may_be_held(self) -> bool:
        names = {name for name, _ in self.query}
        if _NEEDS_SERVER.match(self.path) or names & _FROZEN:
            return False
        if self.is_listed:
            return not names
        if (
            re.match(r"/changes/\d", self.path)
            and int(dict(self.query).get("page", 1)) > _PAIR_PAGES
        ):
            return False
        # Nothing leads on from a chart or a table, so any that a held page offers is held.
        is_end = self.section in ("charts", "embed") or self.path.endswith(".csv")
        return is_end or names <= _PAGE_PARAMETERS.get(self.section, {"page"})

    @property
    def is_listed(self) -> bool:
        return self.path.startswith(_LISTED)

    def nearest(self, source: "Address") -> "Address":
        """A model's name in a topic's ranking leads to its page, which has a row for the topic."""
        if self.section != "models" or source.section in ("models", "changes"):
            return self
        return Address(self.path, tuple(pair for pair in self.query if pair[0] != "category"))

    def file(self, *, page: bool, marked: bool = False) -> str:
        """`/x/y` is at `x/y/index.html`. Parameters, or being `marked`, add a name with a hash."""
        steps = [_safe(step) for step in self.path.split("/")[1:] if self.path != "/"]
        if self.query or marked:
            name = _marked("-".join(f"{key}-{value}" for key, value in self.query), str(self))
            if page:
                steps.append(name)
            else:
                stem, suffix = posixpath.splitext(steps.pop())
                steps.append(f"{stem}-{name}{suffix}")
        return "/".join([*steps, INDEX] if page else steps)


def _marked(words: str, whole: str) -> str:
    digest = sha256(whole.encode(errors="replace")).hexdigest()[:10]
    return f"{re.sub('[^A-Za-z0-9]+', '-', words)[:60]}-{digest}".lstrip("-")


def _safe(step: str) -> str:
    if not _UNSAFE_NAME.search(step) and len(step.encode()) <= _LONGEST_NAME:
        return step
    suffix = re.search(r"\.(png|svg|csv)$|$", step)
    return _marked(step, step) + (suffix[0] if suffix else "")


@dataclass
class Places:
    """Where everything is."""

    #: The address that the pages give as their own.
    root: str
    #: The address of a site with a server, if there is one.
    live: str | None
    files: dict[Address, str] = field(default_factory=dict)
    #: Addresses that the site does not know. Under `root`, they may be the operator's own pages.
    unknown: set[Address] = field(default_factory=set)
    _taken: set[str] = field(default_factory=set)

    def hold(self, address: Address, *, page: bool) -> str:
        name = address.file(page=page)
        if name.casefold() in self._taken:  # Some file systems would make one file of the two.
            name = address.file(page=page, marked=True)
        self._taken.add(name.casefold())
        self.files[address] = name
        return name

    def own(self, href: str, source: Address) -> Address | None:
        """None for a link that leaves the site, or stays in the page."""
        if re.match(rf"{re.escape(self.root)}([/?#]|$)", href):
            address = Address.of(href.removeprefix(self.root))
            return None if address in self.unknown else address
        if re.match(r"#|//|[A-Za-z][A-Za-z0-9+.-]*:", href):
            return None
        return Address.of(href if href.startswith("/") else urljoin(str(source), href))

    def relative(self, address: Address, source: Address) -> str | None:
        """For a link in a held page. It works at any depth under any host."""
        if self.live and address not in self.files:
            return self.live + str(address)
        if (name := self.files.get(address) or self.files.get(address.nearest(source))) is None:
            return None
        if self.files[source] == NOT_FOUND:
            return f"{urlsplit(self.root).path}/{_served(name)}"
        return ("../" * self.files[source].count("/") or "./") + _served(name)

    def absolute(self, address: Address) -> str | None:
        """For what is read away from the page: a preview, a feed or a snippet to copy."""
        if self.root != self.live and (name := self.files.get(address)) is not None:
            return self.root + (str(address) if _is_same(name, address) else f"/{_served(name)}")
        return self.live and self.live + str(address)

    def printed(self, path: str) -> str:
        """For a chart's source line, which names the release and cannot be adapted later."""
        if self.live:
            return self.live + path
        return "" if self.root == NOWHERE else self.root + path.partition("?")[0]


def _served(name: str) -> str:
    return quote(name.removesuffix(INDEX) if posixpath.basename(name) == INDEX else name)


def _is_same(name: str, address: Address) -> bool:
    return not address.query and f"/{name}" in (address.path, posixpath.join(address.path, INDEX))
