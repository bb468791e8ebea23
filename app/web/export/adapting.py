"""Adapt a page or a feed to a file host, so that no link or control in it is dead.

A template says only what its links cannot: `data-needs="/path"` marks words that make no sense
without that address, and `data-clock` what is true only at this moment.
"""

import json
import re
from collections.abc import Iterator
from html import escape, unescape

from lxml import etree, html
from lxml.html import HtmlElement

from app.web.export.addresses import NOWHERE, Address, Places
from app.web.headers import FILE_POLICY

# Drawings are most of a page, hold no link, and have names whose case an HTML parser would lose.
_DRAWING = re.compile(r"<svg\b.*?</svg>", re.DOTALL)
_SET_ASIDE = re.compile(r"<svg>(\d+)</svg>")
_LINKS = etree.XPath("//@href | //@src | //@data-vega")
_PREVIEWS = etree.XPath("//meta[@property='og:image' or @property='og:url']")
_OF_THE_MOMENT = etree.XPath("//*[@data-clock] | //noscript[meta[@http-equiv]]")
_SNIPPETS = etree.XPath("//pre[@data-copy]")
_LISTS = etree.XPath("//nav[not(.//a)] | //ul[not(li)] | //p[@class='actions'][not(a)]")
_LONE_TABS = etree.XPath("//nav[contains(@class, 'tabs')][not(a[not(@aria-current)])]")
_FEED_LINKS = etree.XPath("//*[local-name()='link' or local-name()='loc']")


class StaticPage:
    def __init__(self, address: Address, content: bytes, places: Places) -> None:
        self._address, self._places = address, places
        self._drawings: list[str] = []
        self._tree = html.document_fromstring(_DRAWING.sub(self._set_aside, content.decode()))
        for element in _OF_THE_MOMENT(self._tree):
            element.drop_tree()
        etree.strip_attributes(self._tree, "data-refresh")
        for form in [] if places.live else self._tree.forms:
            form.drop_tree()

    def _set_aside(self, drawing: re.Match[str]) -> str:
        self._drawings.append(drawing[0])
        return f"<svg>{len(self._drawings) - 1}</svg>"

    def links(self) -> Iterator[Address]:
        """Those that the copy may hold."""
        previews = [meta.get("content") for meta in _PREVIEWS(self._tree)]
        for href in (*_LINKS(self._tree), *previews):
            if address := self._places.own(str(href), self._address):
                address = address.nearest(self._address)
                if address.may_be_held:
                    yield address

    def adapted(self, note: str) -> bytes:
        """`note` says in the footer what the copy leaves out."""
        for element in self._tree.xpath("//*[@data-needs]"):
            if not self._places.relative(Address.of(element.get("data-needs")), self._address):
                element.drop_tree()
        self._adapt_snippets()
        self._adapt_previews()
        for href in _LINKS(self._tree):
            self._adapt_link(href.getparent(), href.attrname, str(href))
        for form in self._tree.forms:
            form.set("action", f"{self._places.live}{form.get('action') or self._address}")
        for emptied in (_LISTS, _LONE_TABS):
            for element in emptied(self._tree):
                element.drop_tree()
        for details in self._tree.xpath("//details[count(*) = 1]"):
            details.drop_tree()
        for footer in self._tree.xpath("//footer[@class='colophon']"):
            footer.append(self._note(note))
        # A file host sends none of the site's headers.
        policy = {"http-equiv": "Content-Security-Policy", "content": FILE_POLICY}
        self._tree.head.insert(1, self._tree.makeelement("meta", policy))
        text = html.tostring(self._tree, encoding="unicode", doctype="<!doctype html>")
        text = _SET_ASIDE.sub(lambda found: self._drawings[int(found[1])], text)
        return text.replace(NOWHERE, "").encode()

    def _note(self, words: str) -> HtmlElement:
        if live := self._places.live:
            onward = escape(live + str(self._address))
            words = f'This is a static copy of <a href="{onward}">the live site</a>. {words}'
        else:
            words = f"This is a static site. {words}"
        return html.fragment_fromstring(f'<p id="static-copy">{words}</p>')

    def _adapt_link(self, element: HtmlElement, name: str, href: str) -> None:
        address = self._places.own(href, self._address)
        if address is None or element.get("rel") == "canonical":
            return
        target = self._places.relative(address, self._address)
        if target is None:
            _unlink(element)
            return
        # A static file keeps its version, which the host ignores and the reader's cache heeds.
        kept = re.search(r"(\?v=\w+)?(#.*)?$", href)
        element.set(name, target + (kept[0] if kept else ""))
        if address.path.endswith("/snapshot.zip") and (number := address.path.split("/")[2]):
            element.set("download", f"refusal-observatory-release-{number}.zip")

    def _absolute(self, url: str) -> str | None:
        address = self._places.own(url, self._address)
        return self._places.absolute(address) if address else url

    def _adapt_previews(self) -> None:
        known = self._places.root != NOWHERE
        for meta in _PREVIEWS(self._tree):
            if known and (url := self._absolute(meta.get("content"))):
                meta.set("content", url)
            else:
                meta.drop_tree()
        for canonical in [] if known else self._tree.xpath("//link[@rel='canonical']"):
            canonical.drop_tree()
        for script in self._tree.xpath("//script[@type='application/ld+json']"):
            dataset = json.loads(script.text)
            dataset["distribution"] = [
                file | {"contentUrl": url}
                for file in dataset.get("distribution", [])
                if (url := self._absolute(file["contentUrl"]))
            ]
            script.text = json.dumps(dataset).replace("<", "\\u003c")

    def _adapt_snippets(self) -> None:
        """A file host ignores `?release=`, and would show today's figures for the cited ones."""
        # An address ends before the punctuation of a sentence, of BibTeX or of JSON.
        addresses = re.compile(re.escape(self._places.root) + r'/[^\s"{}<>]*[^\s"{}<>.,]')
        for snippet in _SNIPPETS(self._tree):
            text = snippet.text or ""
            found = {url: self._absolute(unescape(url)) for url in addresses.findall(text)}
            framed = text.startswith("<iframe")
            if all(found.values()) and not (framed and self._places.root == NOWHERE):
                moved = {url: new for url, new in found.items() if new and new != unescape(url)}
                snippet.text = addresses.sub(lambda url: moved.get(url[0], url[0]), text)  # noqa: B023
            elif framed:
                snippet.getprevious().drop_tree()
                snippet.drop_tree()
            else:
                next(snippet.iterancestors("details"), snippet).drop_tree()


def _is_alone(element: HtmlElement) -> bool:
    parent = element.getparent()
    beside = f"{parent.text or ''}{element.tail or ''}"
    return len(parent) == 1 and not beside.strip(" \n.")


def _unlink(element: HtmlElement) -> None:
    """A control goes, and a figure or a word in a sentence stays as text."""
    parent = element.getparent()
    if element.tag != "a" or parent.tag == "nav" or "button" in element.classes:
        element.drop_tree()
    elif parent.tag == "dt" and parent.getparent().tag == "div":
        parent.getparent().drop_tree()
    elif parent.tag in ("li", "p") and _is_alone(element):
        parent.drop_tree()
    else:
        # An unlinked rate is bold, as in the `rate` macro.
        element.tag = "b" if "rate" in parent.classes else "span"
        for name in set(element.attrib) - {"class", "id"}:
            del element.attrib[name]


class Feed:
    """A feed or a sitemap."""

    def __init__(self, address: Address, content: bytes, places: Places) -> None:
        self._address, self._places = address, places
        self._tree = etree.fromstring(content)

    def _linked(self) -> Iterator[tuple[etree._Element, Address]]:
        for element in _FEED_LINKS(self._tree):
            if address := self._places.own(element.get("href") or element.text, self._address):
                yield element, address

    def links(self) -> Iterator[Address]:
        return (address for _, address in self._linked() if address.may_be_held)

    def adapted(self, _: str) -> bytes:
        places = self._places
        for element, address in list(self._linked()):
            if address not in places.files and not places.live:
                address = Address(address.path)
            if places.root == NOWHERE:
                url = places.relative(address, self._address)
            else:
                url = places.absolute(address)
            if url is None:
                gone = element.getparent() if element.tag.endswith("loc") else element
                gone.getparent().remove(gone)
            elif element.get("href"):
                element.set("href", url)
            else:
                element.text = url
        written: bytes = etree.tostring(self._tree, encoding="UTF-8", xml_declaration=True)
        return written
