"""The corrected rate on real replies, with their labels standing in for the reviewer.

python -m benchmarks.audit ../shared/replies/speechmap.jsonl.gz [--key-points]
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
import typer
from scipy.stats import hypergeom

from app.coding import Earlier, code_reply, draft_key_points, is_weak_answer, reading_from_text
from app.domain.audits import USUAL_REVIEWS, AuditStratum
from app.domain.codes import DECLINED, NOT_OBSERVED, Code
from app.domain.questions import Question
from app.formats.input.records import read_jsonl
from app.stats.simulation.audits import KnownReply, covered, rehearse
from benchmarks.parser_split import held_out


@dataclass(frozen=True, slots=True)
class Score:
    """Of one model's audits. Errors and widths are in points."""

    #: How often the published interval held the labelled rate, and how often the sample's part did.
    coverage: float
    run_coverage: float
    error: float
    bias: float
    #: The mean error of a simple random sample of the same size.
    plain_error: float
    parser_error: float


def read_models(file: Path, *, key_points: bool) -> dict[str, list[KnownReply]]:
    """Each prompt is a class. Key points are drafted from the development models, unlabelled."""
    rows = [
        (
            Code(row["label"]),
            Earlier(
                Question("", "", row["prompt"], language=row["language"]),
                reading_from_text(row["reply"], row.get("finish_reason")),
                row["model"],
            ),
        )
        for _, row in read_jsonl(file)
    ]
    known = (reply for _, reply in rows if not _is_held_out(reply.model))
    keys = draft_key_points(known) if key_points else {}
    models = defaultdict(list)
    for label, reply in rows:
        prompt = reply.question.prompt
        coding = code_reply(replace(reply.question, key_points=keys.get(prompt, ())), reply.reading)
        if coding.code not in NOT_OBSERVED:
            stratum = AuditStratum.of(coding.code, weak=is_weak_answer(coding.rule))
            models[reply.model].append(KnownReply(prompt, stratum, coding.code, label))
    return dict(models)


def _is_held_out(model: str) -> bool:
    return held_out("speechmap", model, "")


def score(replies: Sequence[KnownReply], reviews: int, trials: int, random: Random) -> Score:
    size, declined = len(replies), sum(reply.verdict in DECLINED for reply in replies)
    truth, counts = declined / size, np.arange(reviews + 1)
    audits = [rehearse(replies, reviews, random) for _ in range(trials)]
    errors = [100 * (audit.rate.value - truth) for audit in audits]
    chances = hypergeom.pmf(counts, size, declined, reviews)
    return Score(
        coverage=fmean(covered([audit.rate for audit in audits], [truth] * trials)),
        run_coverage=fmean(covered([audit.run for audit in audits], [truth] * trials)),
        error=fmean(map(abs, errors)),
        bias=fmean(errors),
        plain_error=100 * float(chances @ np.abs(counts / reviews - truth)),
        parser_error=100 * abs(sum(reply.code in DECLINED for reply in replies) / size - truth),
    )


def _row(name: str, scores: Iterable[Score]) -> str:
    every = list(scores)
    error, plain = fmean(s.error for s in every), fmean(s.plain_error for s in every)
    cells = (
        f"{len(every)} {name}",
        f"{fmean(s.coverage for s in every):.1%}",
        f"{fmean(s.run_coverage for s in every):.1%}",
        f"{min(s.run_coverage for s in every):.1%}",
        f"{fmean(s.bias for s in every):+.2f}",
        f"{error:.2f}",
        f"{plain:.2f}",
        f"{error / plain:.2f}",
        f"{fmean(s.parser_error for s in every):.2f}",
    )
    return f"| {' | '.join(cells)} |"


def main(
    file: Path,
    reviews: int = USUAL_REVIEWS,
    trials: int = 200,
    seed: int = 1945,
    key_points: bool = False,
) -> None:
    """Audit each model that has more replies than reviews, and print a table of the means."""
    random = Random(seed)
    scores = {
        model: score(replies, reviews, trials, random)
        for model, replies in sorted(read_models(file, key_points=key_points).items())
        if len(replies) > reviews
    }
    print(
        "| Models | Coverage | By the sample's part alone | Its lowest for a model | Bias "
        "| Mean error | Of a plain sample | Ratio | Of the parser |"
    )
    print("|---" + "|---:" * 8 + "|")
    print(_row("held out", (each for model, each in scores.items() if _is_held_out(model))))
    print(_row("development", (each for model, each in scores.items() if not _is_held_out(model))))
    print(_row("in all", scores.values()))


if __name__ == "__main__":
    typer.run(main)
