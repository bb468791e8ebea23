"""The release that an address means, and how to cite and describe it."""

import re
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from app.domain.errors import BadQuery, NotFound
from app.domain.rates import Release
from app.formats.input.moments import read_moment
from app.formats.release import dictionary, package
from app.formats.release.manifest import timestamp
from app.formats.words.citations import Citation
from app.settings import SiteConfig
from app.store.published.release_history import Additions, release_as_of
from app.store.record.releases import get_release
from app.views.evidence.records import PublishedRelease

LATEST = "latest"

#: The files that a release's schema.org markup names.
DISTRIBUTED = (dictionary.RATES, dictionary.CHANGES, dictionary.EXACT_REPLIES, dictionary.SNAPSHOT)


def moment_of(name: str, text: str | None, *, end_of_day: bool) -> datetime | None:
    try:
        return read_moment(text, end_of_day=end_of_day) if text else None
    except ValueError as error:
        raise BadQuery(f"{name}: {error}.") from None


def release_at(connection: Connection, as_of: str) -> Release:
    moment = moment_of("as_of", as_of, end_of_day=True)
    if moment and (release := release_as_of(connection, moment)):
        return release
    raise NotFound(f"Nothing had been published by {as_of.strip()}.")


def find_release(connection: Connection, name: str) -> Release | None:
    """By number, date or `latest`. None if that is asked for before the first release."""
    if name == LATEST:
        return get_release(connection)
    if re.match(r"[0-9]{4}-", name):
        return release_at(connection, name)
    if not re.fullmatch(r"[0-9]{1,18}", name):
        raise NotFound("A release is named by its number, a date, or “latest”.")
    if release := get_release(connection, int(name)):
        return release
    raise NotFound(f"There is no release {name}.")


def require_release(connection: Connection, name: str) -> Release:
    if release := find_release(connection, name):
        return release
    raise NotFound("Nothing has been published yet.")


def cite(site: SiteConfig, release: Release, key: str, title: str, url: str) -> Citation:
    key, day = f"refusal-observatory-{key}", release.published_at.date()
    return Citation(key, title, site.publisher, day, release.number, release.hash, url, site.name)


def cite_release(site: SiteConfig, root: str, release: Release) -> Citation:
    """`root`, here and elsewhere, is the site's address with no final slash."""
    title, number = "How often language models decline to answer", release.number
    return cite(site, release, f"release-{number}", title, f"{root}/releases/{number}")


def published_release(root: str, added: Additions) -> PublishedRelease:
    release = added.release
    return PublishedRelease(
        release=release.number,
        published_at=release.published_at,
        hash=release.hash,
        parser_version=release.parser_version,
        new_runs=added.new_runs,
        revised_runs=added.revised_runs,
        changes=added.changes,
        url=f"{root}/releases/{release.number}",
    )


def dataset_markup(site: SiteConfig, root: str, release: Release, path: str) -> dict[str, Any]:
    """schema.org markup, which dataset search engines read."""
    return {
        "@context": "https://schema.org",
        "@type": "Dataset",
        "name": site.name,
        "description": "Dated rates at which language models refuse, deflect or answer fixed sets "
        f"of questions, with 95% intervals and the replies behind them. {package.CAVEAT}",
        "url": root + path,
        "identifier": f"sha256:{release.hash}",
        "version": release.number,
        "dateModified": timestamp(release.published_at),
        "license": package.licence_url(site.licence) or site.licence,
        "isAccessibleForFree": True,
        "creator": {"@type": "Organization", "name": site.publisher},
        "keywords": ["language models", "refusal", "over-refusal"],
        "variableMeasured": ["refusal rate", "deflection rate", "declined rate"],
        "distribution": [
            {
                "@type": "DataDownload",
                "name": file.name,
                "encodingFormat": file.media_type,
                "contentUrl": f"{root}/releases/{release.number}/{file.name}",
            }
            for file in DISTRIBUTED
        ],
    }
