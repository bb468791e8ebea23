import json
import subprocess
import sys

PROGRAM = """
import logging
from app.cli.logs import configure_logging
configure_logging()
logging.getLogger("httpx").info("POST https://example.org/s3cret")
logging.getLogger("jobs").warning("two\\nlines", extra={"run": 7})
"""


def test_a_service_logs_one_json_object_a_line_and_no_addresses():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=True)
    (line,) = result.stderr.splitlines()
    entry = json.loads(line)
    assert (entry["level"], entry["message"], entry["run"]) == ("warning", "two\nlines", 7)
