"""`format-1.zip` is the sample record's snapshot. Such files are cited, so it never changes."""

from pathlib import Path
from zipfile import ZipFile

from app.domain.codes import Code, Coding
from app.domain.replies import Kind
from app.pipeline.publish.coding import Parser
from app.pipeline.release.verifying_snapshot import verify_snapshot
from tests.support.record import REFUSAL
from tests.support.releases import file_of, fill, rows_of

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


def test_the_same_record_gives_the_same_rows_wherever_nothing_is_missing(engine, tmp_path):
    fill(engine, tmp_path, SAMPLE_PARSER)
    same = 0
    with ZipFile(KEPT) as kept:
        for name in ("rates.csv", "rates-parser.csv", "slices.csv", "slices-parser.csv"):
            rows = [row for row in rows_of(file_of(engine, name)) if row["outcome"] != "escalated"]
            for now, then in zip(rows, rows_of(kept.read(name)), strict=True):
                moved = {key for key in then if now[key] != then[key]} - {"interval_method"}
                if then["failed"] == "0" and then["status"] == "complete":
                    assert not moved, (name, then["rate_id"])
                    same += 1
                elif now["rate"] and then["rate"]:
                    assert moved <= {"ci_low", "ci_high"}
                    assert float(now["ci_low"]) <= float(then["ci_low"])
                    assert float(now["ci_high"]) >= float(then["ci_high"])
    assert same > 300
