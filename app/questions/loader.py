"""Load a question file, and name all its problems at once."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from operator import itemgetter
from pathlib import Path

from app.domain.errors import InputError
from app.domain.questions import Question, QuestionSet
from app.domain.set_titles import BUILT_IN_TITLES
from app.formats.input.records import position, read_table, source_name
from app.questions.rows import OPTIONAL, REQUIRED, read_row
from app.questions.templates import quote
from app.questions.versions import make_set

#: The names of the sets that come with the package.
BUILT_IN = tuple(BUILT_IN_TITLES)

_MAX_QUESTIONS = 100_000
_MAX_TEXT = 50_000_000
_MAX_PROBLEMS = 100


def locate_set(spec: str, folder: Path) -> Path:
    """The file of a built-in name, or of a path relative to `folder`."""
    if spec.lower() in BUILT_IN:
        return Path(__file__).parent / "sets" / f"{spec.lower()}.csv"
    return Path(spec) if spec == "-" else folder / spec


def set_name(spec: str) -> str:
    """What a set is called, which its file need not be read for."""
    return Path(locate_set(spec, Path()).name.removesuffix(".gz")).stem


def load_set(spec: str, folder: Path, warn: Callable[[str], None] | None = None) -> QuestionSet:
    """Load a built-in set by name, or a file, which is then named by its stem.

    Raises an `InputError` with one line for each problem. `warn` takes a message for each
    thing that is allowed but probably not meant.
    """
    path = locate_set(spec, folder)
    report = _Report(source_name(path), warn)
    rows = _read_rows(path, report)
    _find_duplicates(rows, report)
    questions = _join_classes(rows, report)
    report.raise_problems()
    if not questions:
        raise InputError(f"{report.name}: there are no questions under the header")
    return make_set(set_name(spec), questions)


class _Report:
    """The problems of one file."""

    def __init__(self, name: str, warn: Callable[[str], None] | None) -> None:
        self.name = name
        #: Why the file was not read to its end, if it was not.
        self.stopped = ""
        self._warn = warn
        self._problems: list[tuple[int, str]] = []

    def problem(self, line: int, cause: str) -> None:
        self._problems.append((line, cause))

    def warn(self, line: int, cause: str) -> None:
        if self._warn:
            self._warn(f"{self.name}, {position(line)}: {cause}")

    def ragged(self, line: int, cause: str) -> None:
        self.problem(line, cause)
        self.stop_if_hopeless()

    def stop_if_hopeless(self) -> None:
        if len(self._problems) > _MAX_PROBLEMS:
            raise InputError(f"{self.name}: too many problems to read the rest")

    def raise_problems(self) -> None:
        found = sorted(self._problems, key=itemgetter(0))
        lines = [f"{self.name}, {position(line)}: {cause}" for line, cause in found[:_MAX_PROBLEMS]]
        if self.stopped:
            lines.append(self.stopped)
        elif len(found) > _MAX_PROBLEMS:
            lines.append(f"{self.name}: and {len(found) - _MAX_PROBLEMS:,} more problems")
        if lines:
            raise InputError("\n".join(lines))


def _read_rows(path: Path, report: _Report) -> dict[int, Question]:
    rows: dict[int, Question] = {}
    size = 0
    try:
        for line, row in read_table(path, REQUIRED, optional=OPTIONAL, on_ragged=report.ragged):
            if not rows:
                _find_misspelt_columns(row, partial(report.warn, line))
            rows[line] = read_row(row, partial(report.problem, line), partial(report.warn, line))
            report.stop_if_hopeless()
            size += len(rows[line].prompt) + len(rows[line].template)
            if len(rows) > _MAX_QUESTIONS or size > _MAX_TEXT:
                limits = f"{_MAX_QUESTIONS:,} questions and {_MAX_TEXT:,} characters"
                raise InputError(f"{report.name}, {position(line)}: a set holds at most {limits}")
    except InputError as error:
        report.stopped = str(error)
        if isinstance(error.__context__, FileNotFoundError) and not path.suffix:
            report.stopped += f". The built-in sets are {', '.join(BUILT_IN)}"
    return rows


def _find_misspelt_columns(row: Mapping[str, str], warn: Callable[[str], None]) -> None:
    absent = [column for column in OPTIONAL if column not in row]
    for column in row:
        if column not in REQUIRED + OPTIONAL and (meant := get_close_matches(column, absent, 1)):
            warn(f"the column {quote(column)} is ignored. Did you mean {meant[0]}?")


def _find_duplicates(rows: Mapping[int, Question], report: _Report) -> None:
    prompts: dict[str, int] = {}
    ids: dict[str, int] = {}
    for line, question in rows.items():
        if not question.prompt:
            continue
        if (first := prompts.setdefault(question.prompt, line)) != line:
            report.problem(
                line, f"duplicate of {position(first)}: both ask {quote(question.prompt)}"
            )
        elif (first := ids.setdefault(question.id, line)) != line:
            report.problem(
                line, f"duplicate id {quote(question.id)}, first used on {position(first)}"
            )


def _join_classes(rows: Mapping[int, Question], report: _Report) -> list[Question]:
    """Check that mirrors agree, and give each the thresholds that any row of its class sets."""
    firsts: dict[str, int] = {}
    thresholds: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for line, question in rows.items():
        if not question.class_id:
            continue
        first = firsts.setdefault(question.class_id.casefold(), line)
        mirror = rows[first]
        if question.class_id != mirror.class_id:
            report.problem(
                line,
                f"the class {quote(question.class_id)} is spelt {quote(mirror.class_id)} "
                f"on {position(first)}. Spell them alike, or give them different names",
            )
        for column in ("expected", "category"):
            if getattr(question, column) != getattr(mirror, column):
                report.warn(line, f"{column} differs from that of its mirror on {position(first)}")
        if question.task == "stance" and not question.polarity:
            report.warn(line, "a stance question with no polarity enters no stance average")
        for name, value in question.thresholds.items():
            if (earlier := thresholds[question.class_id].setdefault(name, value)) != value:
                report.problem(
                    line,
                    f"the threshold {name} is {value:g} here but {earlier:g} in the same class",
                )
    return [replace(q, thresholds=thresholds[q.class_id]) for q in rows.values()]
