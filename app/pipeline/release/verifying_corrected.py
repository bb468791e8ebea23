"""Compare the stored corrected rates with the manifests, and with the reviews behind them."""

from dataclasses import replace
from math import isclose

from sqlalchemy import Connection

from app.formats.release.chain import Chain
from app.pipeline.release.verifying import SLACK, VerifyReport
from app.pipeline.review.correcting import figures_of, frame_behind
from app.stats.audit.correction import METHOD
from app.store.published.corrected import published_by, stored


def check_corrected(
    connection: Connection, release: int, chain: Chain, report: VerifyReport
) -> None:
    listed = {entry["id"]: entry for entry in chain.corrected}
    for corrected in published_by(connection, release):
        place, found = f"corrected rates {corrected.id}", stored(corrected)
        if found != listed.pop(corrected.id, None):
            report.differ(place, "they are not as a manifest lists them")
        if corrected.method != METHOD:
            report.unchecked[f"corrected rates by the method {corrected.method}"] += 1
            continue
        frame, edition = frame_behind(connection, corrected)
        report.compare(place, "the date", corrected.observed_at, edition.observed_at)
        again = (stored(replace(corrected, figures=each)) for each in figures_of(frame, edition))
        if not any(_alike(found, other) for other in again):
            report.differ(place, "they do not follow from the audit's reviews")
        report.checked["corrected rates"] += len(corrected.figures.rates)
    for number in listed:
        report.differ(f"corrected rates {number}", "a manifest lists them, but they are gone")


def _alike(first: object, second: object) -> bool:
    """For JSON, whose fractions may differ by a rounding."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_alike(first[k], second[k]) for k in first)
    if isinstance(first, float) and isinstance(second, float):
        return isclose(first, second, abs_tol=SLACK)
    return first == second
