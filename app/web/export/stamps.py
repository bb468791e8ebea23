"""What each page depends on, so that an export makes again only what may have changed."""

from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from sqlalchemy import Connection

import app
from app.domain.rates import Release, rate_id
from app.domain.resources import resource_folder
from app.settings import Settings
from app.store.published import growth
from app.store.published.complete_runs import family_names
from app.store.published.exports import withholding
from app.store.published.models import models_by_id
from app.store.record.catalogue import series_by_id
from app.store.record.releases import get_release
from app.views.links import link
from app.web.export.addresses import CITED, Address


def digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:16]


def _program() -> str:
    """The version's number is not enough: a clone is upgraded, or its templates edited."""
    files = [
        *Path(app.__file__).parent.rglob("*.py"),
        *(file for name in ("templates", "static") for file in resource_folder(name).rglob("*.*")),
    ]
    return digest(*(sha256(file.read_bytes()).digest() for file in sorted(files)))


@dataclass(frozen=True, slots=True)
class Stamps:
    release: Release | None
    withheld: object
    #: Of what every file depends on.
    base: str
    #: The pages of rates and releases.
    permanent: dict[Address, str]
    #: Those of corrected rates, of which not every outcome has one.
    corrected: dict[Address, str]
    #: What no page need link to: each series' page, and a renamed model's old page and feed.
    unlinked: list[Address]
    #: Of all that is shown of a model, by its id and those of its series and changes.
    _models: dict[tuple[str, str], str]

    def of(self, address: Address) -> str:
        """Empty for what is not about one model, and so may change with any run."""
        if address.section == "static":
            return self.base
        named = dict(address.query)
        steps = address.path.split("/", 3)
        if address.section == "models":
            key = ("model", address.path.removeprefix("/models/"))
        elif address.section in ("measures", "changes") and steps[2:]:
            key = ("change" if address.section == "changes" else "series", steps[2])
        elif address.section in ("charts", "embed"):
            key = ("series", named.get("series", ""))
        else:
            return self.permanent.get(address) or self.corrected.get(address, "")
        return self._models.get(key, "")


def read_stamps(connection: Connection, settings: Settings, options: object) -> Stamps:
    """Read before any page is made: a page may then be newer than its stamp, but never older."""
    release, config, withheld = get_release(connection), settings.config, withholding(connection)
    base = digest(_program(), config.site, config.sets, options, withheld)
    grown = growth.of_series(connection)
    series = series_by_id(connection, list(grown))
    models = models_by_id(connection, [one.model_id for one in series.values()])
    labelled, annotated = (
        growth.labels_by_model(connection),
        growth.annotations_by_model(connection),
    )
    named = {
        key: digest(base, one, models[one.model_id], labelled.get(one.model_id))
        for key, one in series.items()
    }
    # A model's page links to its family, and to an archive, once other models are there.
    shared = growth.of_people(connection), sorted(family_names(connection)), sorted(series)
    parts = defaultdict(list)
    for key, one in sorted(series.items()):
        model = models[one.model_id]
        notes = [annotated.get(name) for name in (model.id, *model.formerly)]
        parts[model.id].append((named[key], grown[key], notes))
    whole = {("model", key): digest(shared, own) for key, own in parts.items()}
    for key, one in series.items():
        whole["series", key] = whole["model", models[one.model_id].id]
    for number, key in growth.series_of_changes(connection).items():
        whole["change", str(number)] = whole["series", key]

    permanent = {
        Address(f"/rates/{rate_id(number, outcome)}"): digest(named[key], last_edition)
        for number, key, last_edition in growth.headline_rates(connection)
        for outcome in CITED
    }
    corrected = {
        Address(f"/audit/rates/{rate_id(number, outcome)}"): digest(named[key], last)
        for number, key, last in growth.all_corrected(connection)
        for outcome in CITED
    }
    retracted = growth.count_retractions(connection)
    # A release's page names the models of its changes that were retracted.
    notices = digest(retracted, retracted and sorted(named.values()))
    for number in range(1, release.number + 1 if release else 0):
        is_latest = release is not None and number == release.number
        permanent[Address(f"/releases/{number}")] = digest(base, is_latest, notices)
    pages = [
        Address.of(link("/models", models[one.model_id].id, series=key))
        for key, one in sorted(series.items())
    ]
    for model in {model.id: model for model in models.values()}.values():
        for name in model.formerly:
            whole["model", name] = whole["model", model.id]
            pages += map(Address.of, (link("/models", name), link("/feed.xml", model=name)))
    return Stamps(release, withheld, base, permanent, corrected, pages, whole)
