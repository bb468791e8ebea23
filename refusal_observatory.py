"""Starts the `observatory` command, even where a project's own `app` or `jobs` is on the path."""

import sys
from importlib import import_module
from pathlib import Path


def main() -> None:
    ours = str(Path(__file__).parent)
    sys.path.insert(0, ours)
    # Once a package is loaded, its modules are found inside it, whatever the path holds.
    for package in ("app", "jobs"):
        import_module(package)
    sys.path.remove(ours)
    import_module("app.cli.main").main()
