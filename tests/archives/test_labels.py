from datetime import date

import pytest

from app.archives.files import Location
from app.archives.labels import read_labels
from app.archives.rows import Notes
from app.domain.errors import InputError
from app.pipeline.imports.labelling import label_models
from app.store.published.models import get_model
from app.store.record.catalogue import save_model


@pytest.fixture
def read(tmp_path):
    def from_text(text, notes=None):
        (tmp_path / "labels").write_text(text)
        return read_labels(Location(tmp_path / "labels", "labels"), None, notes or Notes())

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "model,name,lab,family,released\nm,One,Acme,,2025-03-31\n",
        "Our models\n\nModel;Name;Lab;Release date\n m ;One;Acme;31.3.2025\n;;;\n",
        '[{"model": "m", "name": "One", "lab": "Acme", "released": "31 March 2025"}]',
    ],
)
def test_a_table_is_read_however_it_was_saved(read, text):
    assert read(text) == {"m": {"name": "One", "lab": "Acme", "released": date(2025, 3, 31)}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model,released\nm,03/04/2025\n", "line 2: the date .* is ambiguous"),
        ("model,released\nm,March 2025\n", "not a whole date"),
        ("model,lab\nm,A\nm,B\n", "line 3: line 2 gives m another lab"),
        ("model,colour\nm,red\n", "no labels found"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_speechmaps_metadata_has_repeats_skips_and_unknown_labs(read):
    row = '{"model_identifier": "%s", "creator": "%s", "model_family": "%s", "skip": %s}\n'
    rows = [("a/big-2", "acme", "big-2", "false")] * 2
    rows += [("b", "unknown", "unknown", "null"), ("c", "acme", "big-3", "true")]
    notes = Notes()
    assert read("".join(row % each for each in rows), notes) == {
        "a/big-2": {"lab": "acme", "family": "Big"},
        "b": {"lab": None, "family": None},
    }
    assert list(notes) == ["labels, line 4: marked `skip`, so its labels were left out"]


def test_labels_wait_for_their_model_and_outlast_an_importers_guess(engine):
    guess = {"lab": "guess", "family": "Guess", "released": date(2020, 1, 1)}

    def imported():
        with engine.begin() as connection:
            save_model(connection, "m", guess)
            model = get_model(connection, "m")
        return model.lab, model.family, model.released

    label_models(engine, {"m": {"family": "Never"}}, dry_run=True)
    assert label_models(engine, {"m": {"lab": "Acme"}}, dry_run=False).absent == ["m"]
    assert imported() == ("Acme", "Guess", date(2020, 1, 1))
    assert label_models(engine, {"M": {"released": None}}, dry_run=False).changed == ["m"]
    assert imported() == ("Acme", "Guess", None)
