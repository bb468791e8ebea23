"""Give models their labels, all or none."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Engine

from app.domain.labels import Labels
from app.store.record import catalogue
from app.store.record.labels import save_labels


@dataclass(frozen=True, slots=True)
class LabelReport:
    """Model ids, by what became of their labels."""

    changed: list[str]
    unchanged: list[str]
    #: Not in the record. Their labels wait for them.
    absent: list[str]


def label_models(engine: Engine, given: Mapping[str, Labels], *, dry_run: bool) -> LabelReport:
    result = LabelReport([], [], [])
    with engine.connect() as connection:
        known = set(catalogue.model_ids(connection))
        by_folded = {model_id.casefold(): model_id for model_id in sorted(known)}
        for written, labels in given.items():
            model_id = written if written in known else by_folded.get(written.casefold(), written)
            changed = save_labels(connection, model_id, labels)
            present = result.changed if changed else result.unchanged
            (present if model_id in known else result.absent).append(model_id)
        if not dry_run:
            connection.commit()
    return result
