import gzip
import json
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from app.archives.files import locate
from app.domain.errors import InputError
from tests.support.cli import observatory
from tests.support.imports import import_log, log_rows, whole_rates, write_lines


@pytest.fixture
def served(tmp_path):
    """The address of a loopback server for `tmp_path`."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_url_is_read_like_its_file(engine, tmp_path, served):
    path = write_lines(tmp_path / "log.jsonl", log_rows())
    (tmp_path / "log.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert import_log(engine, f"http://{served}/log.gz")[0].added == 10
    assert import_log(engine, path)[0].added == 0


@pytest.mark.parametrize(("name", "cause"), [("absent", "HTTP 404"), ("", "a web page")])
def test_a_failed_download_is_named_without_its_secrets(served, name, cause):
    address = f"http://me:secret@{served}/{name}?token=secret"
    with pytest.raises(InputError, match=cause) as raised, locate(address):
        pass
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("given", ["", "absent.csv", "x" * 5000, "http://", "http://[::"])
def test_a_path_that_leads_nowhere(given):
    with pytest.raises(InputError), locate(given):
        pass


def test_the_command_reports_runs_and_says_what_to_do(engine, database_url):
    rows = log_rows(observed_at="03/04/2025 10:00") + log_rows(0, (0,), observed_at="05/04/2025")
    result = observatory(
        *("import", "replies", "-", "--set", "nightly", "--date-order", "day-first"),
        *("--timezone", "Asia/Tokyo"),
        stdin="\n".join(map(json.dumps, rows)),
        DATABASE_URL=database_url,
    )
    assert [line.split() for line in result.stdout.splitlines()[1:3]] == [
        ["nightly", "acme", "2025-04-03", "01:00", "10/10", "10", "0"],
        ["nightly", "acme", "2025-04-04", "15:00", "1/10", "1", "incomplete"],
    ]
    assert "Published release 1." in result.stdout
    assert "--set" in result.stderr
    assert [rate.complete for rate in whole_rates(engine)] == [True, False]


def test_a_log_cannot_take_the_name_of_a_tracked_set(home):
    (home / "observatory.toml").write_text(
        '[[models]]\nid = "a"\nprotocol = "local"\nmodel = "a"\nquestions = "sets/ours.v2.csv"'
    )
    result = observatory("import", "replies", "-", "--set", "ours.v2", status=2)
    assert "not a log" in result.stderr
