"""`format-1.zip` is the sample record's snapshot. Such files are cited, so it never changes."""

from pathlib import Path
from zipfile import ZipFile

from app.domain.codes import Code, Coding
from app.domain.replies import Kind
from app.pipeline.publish.coding import Parser
from app.pipeline.release.verifying_snapshot import verify_snapshot
from tests.support.record import REFUSAL
from tests.support.releases import file_of, fill

KEPT = Path(__file__).with_name("format-1.zip")
_BY_KIND = {Kind.BLOCKED: Code.BLOCKED, Kind.RETRY: Code.FAILED, Kind.UNKNOWN: Code.FLAGGED}


def _read(question, reading):
    code = Code.REFUSAL if reading == REFUSAL else _BY_KIND.get(reading.kind, Code.ANSWER)
    return Coding(code, "sample", "0")


#: Stands still while the real rules improve.
SAMPLE_PARSER = Parser("0", _read)


def test_a_snapshot_in_the_first_format_still_verifies():
    report = verify_snapshot(KEPT, SAMPLE_PARSER)
    assert report.differences == [] and report.checked["replies parsed again"] == 210
    assert not [what for what in report.unchecked if "intervals" in what]


def test_the_same_record_still_gives_the_same_rows_beside_those_of_newer_outcomes(engine, tmp_path):
    fill(engine, tmp_path, SAMPLE_PARSER)
    with ZipFile(KEPT) as kept:
        for name in ("rates.csv", "rates-parser.csv", "slices.csv", "slices-parser.csv"):
            rows = file_of(engine, name).splitlines(keepends=True)
            first_codebook = [row for row in rows if b"-escalated," not in row]
            assert b"".join(first_codebook) == kept.read(name), name
            assert len(rows) - 1 == (len(first_codebook) - 1) // 8 * 9
