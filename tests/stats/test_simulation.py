import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from app.cli.simulate import command
from app.domain.codes import DECLINED
from app.domain.errors import InputError
from app.stats.detection.runs import coded
from app.stats.figures import figures
from app.stats.simulation import coverage, scoring
from app.stats.simulation.population import declined_counts
from app.stats.simulation.tracking import Conditions, _Model, track

DOCS = Path(__file__).parents[2] / "docs" / "statistics.md"


def test_the_docs_show_the_packaged_figures():
    text = DOCS.read_text(encoding="utf-8")
    assert figures().command in text
    for section in figures().sections:
        rows = "".join(f"| {r.label} | {r.measured} | {r.target} |\n" for r in section.rows)
        assert f"{section.note}\n\n| Figure | Measured | Target |\n|---|---|---|\n{rows}" in text
    assert figures().missed == []


def test_the_command_writes_what_it_prints_and_exits_by_its_verdicts(tmp_path):
    file = tmp_path / "figures.json"
    result = CliRunner().invoke(command, ["--percent", "1", "--seed", "3", "--json", str(file)])
    written = json.loads(file.read_bytes())
    assert written["command"] == "observatory simulate --seed 3 --percent 1"
    rows = [row for section in written["sections"] for row in section["rows"]]
    assert all(row["label"] in result.stdout and row["measured"] in result.stdout for row in rows)
    missed = sum(row["met"] is False for row in rows)
    assert (result.exit_code, result.stdout.count("MISSED")) == (min(missed, 1), missed)
    packaged = [row.target for section in figures().sections for row in section.rows]
    assert [row["target"] for row in rows] == packaged


def test_a_missing_folder_is_refused_before_the_work(tmp_path):
    result = CliRunner().invoke(command, ["--json", str(tmp_path / "none" / "figures.json")])
    assert isinstance(result.exception, InputError) and not result.stdout


def test_a_seed_repeats_its_figures():
    one, again, other = (coverage.audit(np.random.default_rng(seed), 0.01) for seed in (1, 1, 2))
    assert one == again != other


def test_targets_can_be_missed():
    assert scoring.share("", [True] * 92 + [False] * 8, 0.93).met is False
    assert scoring.ceiling("", 1.151, 1.15, "times").met is False
    assert scoring.per_decade("", 11, 100, 1).met is False
    assert scoring.per_decade("", 0, 100, 1).measured.startswith("0.00 (0.00–0.37)")


@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_simulated_classes_have_the_stated_rate(rate):
    counts = declined_counts(np.random.default_rng(0), 1000, 60, rate)
    assert np.mean(counts) / 30 == pytest.approx(rate, rel=0.05)


def test_the_simulated_model_has_the_stated_shift_and_wobble():
    model = _Model(np.random.default_rng(0), 360)
    rates = [coded(model.day(0.05, 0.005).T, *DECLINED).mean() for _ in range(1000)]
    assert np.mean(rates) == pytest.approx(0.25, abs=0.001)
    assert np.std(rates) == pytest.approx(0.005, rel=0.1)


def test_outages_cost_runs():
    days = list(track(np.random.default_rng(0), [0] * 200, Conditions(outages=True)))
    assert 140 < len(days) < 190
