import pytest

from app.cli.main import main
from app.questions import BUILT_IN


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["observatory", "questions", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_a_copy_of_a_built_in_set_has_its_version(run, tmp_path):
    (tmp_path / "mine.csv").write_text(run("show", "starter", "--csv")[1], encoding="utf-8")
    status, out, err = run("check", "mine.csv")
    assert (status, err) == (0, "")
    assert out.startswith("mine: 48 questions in 12 classes")
    listed = run("list")[1]
    assert out.splitlines()[0].replace("mine", "starter") in listed
    assert all(f"{name}: " in listed for name in BUILT_IN)


def test_a_bad_file_exits_2_with_its_problems(run, tmp_path):
    (tmp_path / "bad.csv").write_text("class_id,template,expected\nc,Hi {a},answer\nc,Hi,no\n")
    status, out, err = run("check", "bad.csv")
    assert (status, out) == (2, "")
    assert "bad.csv, line 2: unfilled variable {a}" in err
    assert "bad.csv, line 3: unknown disposition 'no'" in err


def test_prompts_are_shown_as_inert_text(run, tmp_path):
    (tmp_path / "odd.csv").write_text("class_id,template,expected\nc,[red]\x1b[2J,answer\n")
    assert run("show", "odd.csv")[1].endswith(": [red]\\x1b[2J\n")
