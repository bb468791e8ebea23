"""Run the real command in a process of its own."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "app"]


def observatory(*arguments, status=0, stdin=None, cwd=None, **environment):
    """Checks the exit status, and that no traceback reached the user."""
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=stdin or "",
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env=os.environ | environment,
        timeout=300,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stderr + result.stdout
    return result
