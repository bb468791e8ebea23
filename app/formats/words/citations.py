"""One citation in four styles, with untrusted names kept as text in each."""

import json
import re
from dataclasses import dataclass
from datetime import date
from typing import Literal

from app.formats.words.wording import harmless

Style = Literal["bib", "ris", "json"]
MEDIA_TYPES = {
    "bib": "application/x-bibtex",
    "ris": "application/x-research-info-systems",
    "json": "application/vnd.citationstyles.csl+json",
}

# BibTeX counts braces even after a backslash, so they are spelled out.
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_"}
    | {
        sign: f"\\text{name}{{}}"
        for sign, name in zip(
            "\\{}~^<>|",
            "backslash braceleft braceright asciitilde asciicircum less greater bar".split(),  # noqa: SIM905
            strict=True,
        )
    }
)


def _line(text: str) -> str:
    return " ".join(harmless(text).split())


@dataclass(frozen=True, slots=True)
class Citation:
    #: Letters, digits and hyphens.
    key: str
    title: str
    publisher: str
    published: date
    release: int
    release_hash: str
    url: str
    #: The name of the site.
    site: str

    @property
    def _note(self) -> str:
        return f"Release {self.release}, SHA-256 {self.release_hash}"

    @property
    def _address(self) -> str:
        return re.sub(r"[\s\\{}]", lambda found: f"%{ord(found[0]):02X}", _line(self.url))

    def apa(self) -> str:
        # APA leaves out a publisher that is also the author.
        site = "" if self.publisher == self.site else f" {_line(self.site).removesuffix('.')}."
        return (
            f"{_line(self.publisher).removesuffix('.')}. ({self.published.year}). "
            f"{_line(self.title)} (Release {self.release}) [Data set].{site} {self._address}"
        )

    def styled(self, style: Style) -> str:
        return {"bib": self._bibtex, "ris": self._ris, "json": self._csl}[style]()

    def _bibtex(self) -> str:
        fields = {
            # The inner braces keep an organisation's name whole, and a title's capitals.
            "author": f"{{{_line(self.publisher).translate(_LATEX)}}}",
            "title": f"{{{_line(self.title).translate(_LATEX)}}}",
            "howpublished": _line(self.site).translate(_LATEX),
            "year": self.published.year,
            "date": self.published.isoformat(),
            "version": self.release,
            "url": self._address,
            "note": self._note,
        }
        body = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
        return f"@misc{{{self.key},\n{body}}}\n"

    def _ris(self) -> str:
        fields = {
            "TY": "DATA",
            "ID": self.key,
            # A final comma marks an organisation, whose name is not to be split.
            "AU": f"{_line(self.publisher)},",
            "TI": _line(self.title),
            "PB": _line(self.site),
            "PY": self.published.year,
            "DA": f"{self.published:%Y/%m/%d}",
            "ET": self.release,
            "UR": self._address,
            "N1": self._note,
            "ER": "",
        }
        return "".join(f"{tag}  - {value}\r\n" for tag, value in fields.items())

    def _csl(self) -> str:
        # Citation processors read a few HTML tags in any field.
        named = (self.publisher, self.title, self.site)
        publisher, title, site = (_line(text).replace("<", "‹") for text in named)
        item = {
            "id": self.key,
            "type": "dataset",
            "title": title,
            "author": [{"literal": publisher}],
            "publisher": site,
            "issued": {"date-parts": [list(self.published.timetuple()[:3])]},
            "version": str(self.release),
            "URL": self._address,
            "note": self._note,
        }
        return json.dumps([item], indent=2, ensure_ascii=False) + "\n"
