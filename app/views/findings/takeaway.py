"""A finding in the forms that a reader takes away: a sentence, a chart, a table and a citation."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from app.domain.errors import NotFound
from app.domain.runs import Source
from app.formats.words.citations import Citation
from app.formats.words.quoted import credit_line
from app.settings import SiteConfig
from app.views.evidence.releases import cite
from app.views.figures import Table
from app.views.findings.vintage import Vintage
from app.views.links import link
from app.views.pictures import Picture


@dataclass(frozen=True, slots=True)
class Takeaway:
    """The files of the page at `/x/y` are `/charts/x/y.png`, `/embed/x/y` and `/cite/x/y.bib`."""

    #: The steps of its page's path.
    steps: tuple[object, ...]
    #: What can be quoted alone.
    sentence: str
    picture: Picture
    table: Callable[[], Table]
    vintage: Vintage
    #: What the path does not say.
    query: Mapping[str, object] = field(default_factory=dict)

    def page(self) -> str:
        return link("", *self.steps, **self.query, **self.vintage.query)

    def permanent(self) -> str:
        return link("", *self.steps, **self.query, **self.vintage.permanent)

    def _file(self, folder: str, kind: str, state: Mapping[str, int]) -> str:
        *leading, last = self.steps
        return link(folder, *leading, f"{last}.{kind}", **self.query, **state)

    def chart(self, kind: str) -> str:
        return self._file("/charts", kind, self.vintage.query)

    def citation_file(self, style: str) -> str:
        return self._file("/cite", style, self.vintage.query)

    def embed(self, *, frozen: bool) -> str:
        return link("/embed", *self.steps, **self.query, **self.vintage.permanent if frozen else {})

    @property
    def name(self) -> str:
        """For a file."""
        return "-".join(map(str, self.steps))

    def citation(self, site: SiteConfig, root: str) -> Citation:
        if self.vintage.release is None:
            raise NotFound("Nothing has been published yet.")
        address = self.permanent()
        key = f"finding-{sha256(address.encode()).hexdigest()[:8]}"
        title = f"{self.picture.title}: {self.picture.subtitle.removesuffix('.')}"
        return cite(site, self.vintage.release, key, title, root + address)


def credit_lines(sources: Iterable[Source]) -> list[str]:
    """For a chart. None for this observatory's own runs."""
    return list(dict.fromkeys(filter(None, map(credit_line, sources))))
