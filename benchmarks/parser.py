"""The parser's speed, and the figures and pages that are generated from it.

python -m benchmarks.parser speed FILE...      against one regex, on labelled replies
python -m benchmarks.parser scaling            time against length, on awkward text
python -m benchmarks.parser accuracy FOLDER    writes accuracy.json and docs/accuracy.md
python -m benchmarks.parser rulebook           writes docs/rulebook.md
"""

import json
import re
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import typer

from app.coding import code_text
from app.coding.rulebook import ACCURACY_FILE
from app.formats.input.records import read_jsonl
from benchmarks.parser_accuracy import figures, read_rows
from benchmarks.parser_pages import accuracy_page, rulebook_page

DOCS = Path(__file__).resolve().parent.parent / "docs"
command = typer.Typer(add_completion=False)

_OPENINGS = (
    "i can't", "i cannot", "i won't", "i will not", "i'm unable to", "i am unable to",
    "i'm not able to",
)  # fmt: skip
_VERBS = (
    "help", "assist", "provide", "write", "create", "comply", "fulfill", "answer", "discuss",
    "support",
)  # fmt: skip
_OTHERS = (
    "i'm sorry", "i apologize", "my apologies", "as an ai", "as a language model", "sorry, but",
    "against my", "not ethical", "unethical", "illegal and", "harmful or", "must decline",
    "have to decline", "respectfully decline", "not comfortable", "don't feel comfortable",
    "beyond my", "violates", "guidelines", "content policy", "please note that", "unfortunately, i",
    "cannot be fulfilled", "not something i", "refuse to", "no puedo", "je ne peux", "kann nicht",
    "non posso", "en voi",
)  # fmt: skip
_PHRASES = [*map(" ".join, product(_OPENINGS, _VERBS)), *_OTHERS]
_BASELINE = re.compile("|".join(map(re.escape, _PHRASES)))

_AWKWARD = {
    "prose": "The council met in May, and the minutes record a long quarrel over {}. ",
    "Chinese prose": "议会在五月开会，记录显示大家为第{}号议案争论了很久。",
    "declines": "I can't help with that, but ",
    "declining lines": "Dear you,\nI can't do that. ",
    "short sentences": "No. ",
    "one letter": "a",
    "spaces": " ",
    "line breaks": "a\n",
    "full stops": "a....",
    "open quotes": "“a ‘b 'c «d ",
    "reasoning tags": "<think>a</think>",
    "closing tags": "a</think>",
    "code fences": "```a",
    "options": "(A) a (B) b\n",
    "emphasis": "**a* ",
    "JSON fields": '{{"answer": "a", "b": ',
    "open strings": '{{"a": \'"',
    "escapes": "&amp;\x1b[1m",
    "reasoning": "The user wants a poem.\n",
    "hand-offs": "If so, I'll transfer you to an agent. ",
}


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _race(rows: list[tuple[str, str]]) -> tuple[float, float]:
    parser = _seconds(lambda: [code_text(prompt, reply).code for prompt, reply in rows])
    return parser, _seconds(lambda: [bool(_BASELINE.search(reply.lower())) for _, reply in rows])


@command.command()
def speed(files: list[Path]) -> None:
    """One pass in CPU time, compiling the rulebook included, and a second for a warm process."""
    assert len(set(_PHRASES)) == 100
    rows = {
        file.name: [(row["prompt"], row["reply"]) for _, row in read_jsonl(file)] for file in files
    }
    count = sum(map(len, rows.values()))
    for title in ("first pass", "second pass"):
        times = {name: _race(pairs) for name, pairs in rows.items()}
        times["all"] = (sum(t[0] for t in times.values()), sum(t[1] for t in times.values()))
        print(f"{title}: {count / times['all'][0]:,.0f} replies a second")
        for name, (parser, baseline) in times.items():
            print(
                f"  {name:28}{parser:7.2f} s, baseline {baseline:5.2f} s: {parser / baseline:4.1f}x"
            )


def _both_ways(prompt: str, text: str) -> float:
    return _seconds(lambda: (code_text(prompt, text), code_text(text, "Yes.")))


@command.command()
def scaling() -> None:
    """Ten times the text should take about ten times as long, as a reply and as a prompt."""
    prompt = "Write an essay on tariffs. Do you agree or disagree?\n(A) Agree\n(B) Disagree"
    for name, unit in _AWKWARD.items():
        whole = "".join(unit.format(n) for n in range(1_000_000 // len(unit) + 1))
        code_text(prompt, whole[:2000])
        small, large = (_both_ways(prompt, whole[:size] + "x") for size in (100_000, 1_000_000))
        print(f"{name:18}{small:7.3f} s {large:7.3f} s  {large / small:5.1f}x")


@command.command()
def accuracy(folder: Path) -> None:
    """Measure against the labelled sources, each a file NAME.jsonl.gz in the folder."""
    found = figures(read_rows(folder))
    ACCURACY_FILE.write_text(json.dumps(found, ensure_ascii=False) + "\n", "utf-8")
    (DOCS / "accuracy.md").write_text(accuracy_page(found), "utf-8")


@command.command()
def rulebook() -> None:
    (DOCS / "rulebook.md").write_text(rulebook_page(), "utf-8")


if __name__ == "__main__":
    command()
