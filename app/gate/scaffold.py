"""The starter files of `gate init`."""

import json
import os
import re
from pathlib import Path

from app.domain.errors import InputError
from app.domain.resources import resource_folder
from app.gate.files import explained, write_whole

_FILES = {
    "refusal-contract.csv": "contract.csv",
    "observatory.toml": "observatory.toml",
    ".github/workflows/refusal-gate.yml": "workflow.yml",
}
_SOURCE_VARIABLE = "${{ vars.OBSERVATORY_SOURCE }}"


def write_starter(folder: Path, source: str | None) -> list[Path]:
    """Write all the files, or none if one is there already. `source` is what CI installs."""
    requirement = _SOURCE_VARIABLE if source is None else json.dumps(_requirement(source))
    paths = [folder / name for name in _FILES]
    if taken := [str(path) for path in paths if os.path.lexists(path)]:
        raise InputError(
            f"{', '.join(taken)}: already there, so nothing was written. "
            "To see the starter files, name an empty folder"
        )
    for path, name in zip(paths, _FILES.values(), strict=True):
        template = resource_folder("templates") / "gate" / name
        with explained(template):
            text = template.read_text(encoding="utf-8")
        write_whole(path, [text.replace(_SOURCE_VARIABLE, requirement)])
    return paths


def _requirement(source: str) -> str:
    """The project is on no package index, so a bare name would install a stranger's code."""
    source = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", source.strip())
    if re.match(r"(git\+)?(https?://[^/]*@|\w+://[^/]*:[^/]*@)", source):
        raise InputError("--source holds a user or token, which would be committed; leave it out")
    archive = source.endswith((".whl", ".tar.gz", ".zip"))
    if source.startswith(("https://", "ssh://")) and not archive:
        source = f"git+{source}"
    known = source.startswith(("git+", "https://", "./", "../", "/")) or source == "."
    if not known or "${{" in source or not source.isprintable():
        raise InputError(
            "--source must be a git URL (https://HOST/OWNER/REPOSITORY.git@TAG) or a path that "
            "starts with ./, not a package name"
        )
    return source
