import os
import subprocess

import pytest

from app.cli.export import command
from app.domain.errors import InputError
from app.formats.release import dictionary
from tests.support.cli import COMMAND, observatory
from tests.support.record import ANSWER, day, record
from tests.support.releases import SECRET, export_of, file_of


@pytest.fixture
def export(filled, monkeypatch, capfdbinary):
    """The command, in this process."""
    monkeypatch.setenv("DATABASE_URL", filled.url.render_as_string())

    def run(*arguments):
        command(list(map(str, arguments)), standalone_mode=False)
        return capfdbinary.readouterr()

    return run


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        ("rates", "latest/rates.csv"),
        ("rates --release 1", "1/rates.csv"),
        ("rates --as-of 2999-01-01 --parser-only", "9/rates-parser.csv"),
        ("slices --model org/odd", "9/slices.csv?model=org/odd"),
        ("changes", "9/changes.csv"),
        ("replies --release 4", "4/replies.csv"),
        ("replies --format jsonl", "9/replies.jsonl"),
    ],
)
def test_export_prints_the_bytes_that_the_site_serves(export, client, arguments, path):
    assert export(*arguments.split()).out == client.get(f"/releases/{path}").content


def test_export_says_what_it_withheld(export):
    public = export("replies")
    assert b"withheld: 4 (1 improper, 1 private, 2 withdrawn)" in public.err
    assert SECRET.encode() not in public.out
    assert SECRET.encode() in export("replies", "--include-withheld").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("rates --release 10", "no release 10; the latest is 9"),
        ("rates --release 0", "no release 0"),
        ("rates --as-of 2001-01-01", "nothing had been published"),
        ("rates --as-of 01/02/2025", "such as 2025-01-31"),
        ("rates --model nobody", "no model"),
        ("reviews --release 1", "belong to no release"),
        ("rates --format jsonl", "for replies"),
        ("rates --output missing/folder/rates.csv", "cannot be written"),
    ],
)
def test_export_refuses_what_it_cannot_do(export, arguments, cause):
    with pytest.raises(InputError, match=cause):
        export(*arguments.split())


def test_before_any_release_a_table_is_its_header(export, monkeypatch, database_url):
    monkeypatch.setenv("DATABASE_URL", database_url)
    assert export("rates").out.decode() == ",".join(dictionary.RATES.header) + "\n"
    with pytest.raises(InputError, match="nothing has been published"):
        export("snapshot")


def test_export_withholds_a_set_that_has_just_been_marked_private(engine, database_url, home):
    record(engine, ANSWER, day(0))
    (home / "observatory.toml").write_text(
        '[[models]]\nid = "acme"\nprotocol = "local"\nmodel = "acme-1"\n'
        'questions = "sets/trial.csv"\nprivate = true\n'
    )
    result = observatory("export", "replies", DATABASE_URL=database_url)
    assert "48 private" in result.stderr
    assert "Avalon" not in result.stdout and ANSWER.text not in result.stdout


def test_export_into_a_closed_pipe_ends_quietly(filled):
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"DATABASE_URL": filled.url.render_as_string()}
    with os.fdopen(writer) as closed:
        done = subprocess.run(
            [*COMMAND, "export", "replies"], stdout=closed, stderr=subprocess.PIPE, env=environment
        )
    assert (done.returncode, done.stderr) == (0, b"")


def test_verify_reads_the_database(filled):
    said = observatory("verify", "--release", 2, DATABASE_URL=filled.url.render_as_string()).stdout
    assert f"Release 2 is verified. Its hash is {export_of(filled, 2).release.hash}" in said


def test_verify_checks_a_snapshot_against_a_citation_with_no_database(
    export, filled, home, tmp_path
):
    saved = tmp_path / "snapshot.zip"
    export("snapshot", "--output", saved)
    assert saved.read_bytes() == file_of(filled, "snapshot.zip")
    cited = export_of(filled, 3).release.hash
    said = observatory("verify", saved, "--hash", cited, DATABASE_URL="").stdout
    assert "Release 3 is verified" in said and "withheld (private): 1" in said
    said = observatory("verify", saved, "--hash", "0" * 64, status=1, DATABASE_URL="").stdout
    assert "no release in the chain has it" in said and "verified" not in said
    assert list(home.iterdir()) == []
