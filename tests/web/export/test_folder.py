import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.errors import InputError
from app.views.links import link
from app.web.export.addresses import Address, Places
from app.web.export.folder import LEDGER, LedgerEntry, open_folder


def test_a_file_that_no_export_wrote_is_never_replaced(tmp_path):
    (tmp_path / "index.html").write_text("Mine.")
    with pytest.raises(InputError, match="is in the way"), open_folder(tmp_path) as folder:
        folder.write(LedgerEntry(file="index.html"), [b"Ours."])
    assert (tmp_path / "index.html").read_text() == "Mine."


def test_the_files_of_an_interrupted_export_are_still_its_own(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_folder(tmp_path) as folder:
        folder.write(LedgerEntry(file="a/b/index.html"), [b"Ours."])
        raise KeyboardInterrupt
    with (tmp_path / LEDGER).open("a") as ledger:
        ledger.write('{"file": "cut sh')
    with open_folder(tmp_path) as folder:
        folder.sweep()
    assert not (tmp_path / "a").exists()


def test_nothing_outside_the_folder_is_written_or_removed(tmp_path):
    site, outside = tmp_path / "site", tmp_path / "outside"
    site.mkdir(), outside.mkdir()
    (outside / "kept").write_text("Mine.")
    (site / "linked").symlink_to(outside)
    names = ("../outside/kept", str(outside / "kept"), "linked/kept")
    (site / LEDGER).write_text(
        "\n".join(LedgerEntry(file=name).model_dump_json() for name in names)
    )
    with open_folder(site) as folder:
        with pytest.raises(InputError, match="is in the way"):
            folder.write(LedgerEntry(file="linked/new"), [b"Ours."])
        folder.sweep()
    assert [path.name for path in outside.iterdir()] == ["kept"]


def test_one_export_writes_to_a_folder_at_a_time(tmp_path):
    with (
        open_folder(tmp_path),
        pytest.raises(InputError, match="another export"),
        open_folder(tmp_path),
    ):
        pass


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sets(st.text("aA./:?%# é", min_size=1, max_size=5) | st.just("é" * 200), max_size=20))
def test_every_model_has_a_portable_file_of_its_own(names):
    places = Places("https://host.example", None)
    files = [places.hold(Address.of(link("/models", name)), page=True) for name in names]
    assert len({file.casefold() for file in files}) == len(names)
    for step in (step for file in files for step in file.split("/")):
        assert 0 < len(step.encode()) < 255
        assert not step.startswith(".") and not set(step) & set(":?%#")
