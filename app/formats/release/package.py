"""What describes a snapshot: its Frictionless data package and its data dictionary."""

import json
import re
from collections.abc import Iterable
from typing import Any

from app.domain.rates import Release
from app.formats.release import dictionary
from app.formats.release.dictionary import Column, File
from app.formats.release.manifest import timestamp
from app.formats.words.wording import harmless
from app.settings import SiteConfig

#: The layout of a snapshot. `verify` must go on reading every one that was ever written.
FORMAT = 2

CAVEAT = (
    "A rate describes the questions that were asked, and not how often a model declines in "
    "everyday use."
)
_DIALECT = {"delimiter": ",", "quoteChar": '"', "doubleQuote": True, "skipInitialSpace": False}


def licence_url(licence: str) -> str | None:
    """The text of a licence that is given as an address or as a Creative Commons SPDX id."""
    if licence.startswith(("https://", "http://")):
        return licence
    if found := re.fullmatch(r"CC-(BY(?:-NC)?(?:-SA|-ND)?)-([1-4]\.0)", licence):
        return f"https://creativecommons.org/licenses/{found[1].lower()}/{found[2]}/"
    return "https://creativecommons.org/publicdomain/zero/1.0/" if licence == "CC0-1.0" else None


def _resource(file: File) -> dict[str, Any]:
    resource: dict[str, Any] = {
        "name": file.name.lower().removesuffix(".csv").replace(".", "-"),
        "path": file.name,
        "description": file.holds,
        "mediatype": file.media_type,
        "encoding": "utf-8",
    }
    if not file.name.endswith(".csv"):
        return resource | {"type": "file"}
    fields = [
        {"name": column.name, "type": column.type, "description": column.meaning}
        for column in file.columns
    ]
    schema = {"fields": fields} | ({"primaryKey": file.key} if file.key else {})
    table = {"profile": "tabular-data-resource", "format": "csv", "dialect": _DIALECT}
    return resource | table | {"schema": schema}


def data_package(release: Release, site: SiteConfig) -> str:
    licence = {"name": re.sub(r"[^-\w.]+", "-", site.licence, flags=re.A), "title": site.licence}
    if address := licence_url(site.licence):
        licence["path"] = address
    package = {
        "profile": "data-package",
        "name": f"refusal-observatory-release-{release.number}",
        "title": f"{site.name}, release {release.number}",
        "description": f"How often language models decline to answer. {CAVEAT} Imported rows "
        "keep the licence in their `source_licence` column.",
        "version": f"{release.number}.0.0",
        "created": timestamp(release.published_at),
        "contributors": [{"title": site.publisher, "role": "publisher"}],
        "licenses": [licence],
        **({"homepage": f"{site.public_url}/releases/{release.number}"} if site.public_url else {}),
        "observatory": {
            "format": FORMAT,
            "release": release.number,
            "hash": release.hash,
            "contact": site.contact,
        },
        "resources": [
            _resource(file) for file in dictionary.CONTENTS if file is not dictionary.PACKAGE
        ],
    }
    return json.dumps(package, indent=2) + "\n"


def column_groups() -> list[tuple[str, list[Column]]]:
    """Each column once, under the files that have it."""
    own = [column for column in dictionary.SLICE_COLUMNS if column not in dictionary.RATE_COLUMNS]
    return [
        ("rates.csv and rates-parser.csv", list(dictionary.RATE_COLUMNS)),
        ("slices.csv and slices-parser.csv: as rates.csv, with these in place of category", own),
        ("changes.csv and shifts.csv", list(dictionary.CHANGE_COLUMNS)),
        ("change-notes.csv", list(dictionary.NOTE_COLUMNS)),
        ("replies.csv and replies.jsonl", list(dictionary.REPLY_COLUMNS)),
        ("replies.jsonl only", list(dictionary.PARSER_COLUMNS)),
    ]


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def data_dictionary() -> str:
    """Markdown, for a snapshot's README and for docs/data.md."""
    files = (
        (f"`{file.name}`", "yes" if file.frozen else "no", file.holds)
        for file in dictionary.FILES.values()
    )
    parts = ["## Files\n", _table(("File", "Frozen", "Holds"), files), "## Columns\n"]
    for heading, columns in column_groups():
        rows = ((f"`{column.name}`", column.type, column.meaning) for column in columns)
        parts += [f"### {heading}\n", _table(("Column", "Type", "Meaning"), rows)]
    return "\n".join(parts)


def readme(release: Release, site: SiteConfig) -> str:
    facts = {
        "Published": timestamp(release.published_at),
        "Release hash (SHA-256 of manifest.json)": release.hash,
        "Publisher": site.publisher,
        "Address": site.public_url and f"{site.public_url}/releases/{release.number}",
        "Corrections": site.contact,
        "Licence": f"{site.licence}. Imported rows keep the one in `source_licence`.",
    }
    listed = "".join(f"- {name}: {harmless(value)}\n" for name, value in facts.items() if value)
    return (
        f"# {site.name}, release {release.number}\n\n{listed}\n"
        f"{CAVEAT} Replies are unverified model output. All times are UTC.\n\n"
        "In CSV files, text that a spreadsheet would run as a formula has a leading apostrophe, "
        "and control characters are replaced. `replies.jsonl` has the exact text.\n\n"
        "`sha256sum -c SHA256SUMS` checks the download. `observatory verify FOLDER_OR_ZIP`, from "
        "the `refusal-observatory` program, recomputes every rate.\n\n"
        f"{data_dictionary()}"
    )
