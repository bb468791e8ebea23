"""Small seeded runs of the study. The bounds leave room for chance, but not for worse code."""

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
from app.stats.simulation import alerts, audits, coverage, lines, scoring, study
from app.stats.simulation.population import declined_counts
from app.stats.simulation.tracking import Conditions, _Model, first_alerts_of, track

DOCS = Path(__file__).parents[2] / "docs" / "statistics.md"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_docs_show_the_packaged_figures():
    text = DOCS.read_text(encoding="utf-8")
    assert figures().command in text
    for section in figures().sections:
        rows = "".join(f"| {row.label} | {row.measured} |\n" for row in section.rows)
        assert f"{section.note}\n\n| Figure | Measured |\n|---|---|\n{rows}" in text


def test_the_command_writes_what_it_prints(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "_PARTS", (audits.corrected_rates, alerts.real_changes))
    file = tmp_path / "figures.json"
    result = CliRunner().invoke(command, ["--percent", "1", "--seed", "3", "--json", str(file)])
    written = json.loads(file.read_bytes())
    assert (result.exit_code, written["command"]) == (
        0,
        "observatory simulate --seed 3 --percent 1",
    )
    rows = [row for section in written["sections"] for row in section["rows"]]
    assert rows and all(
        r["label"] in result.stdout and r["measured"] in result.stdout for r in rows
    )


def test_a_missing_folder_is_refused_before_the_work(tmp_path):
    result = CliRunner().invoke(command, ["--json", str(tmp_path / "none" / "figures.json")])
    assert isinstance(result.exception, InputError) and not result.stdout


def test_a_seed_repeats_its_figures():
    one, again, other = (
        audits.corrected_rates(np.random.default_rng(seed), 0.01) for seed in (1, 1, 2)
    )
    assert one == again != other


def test_intervals_cover_the_true_rate(rng):
    rows = [row for row in coverage.intervals(rng, 0.04).rows if row.label.startswith("Coverage")]
    assert len(rows) == 9 and all(float(row.measured.split("%")[0]) >= 90 for row in rows)


@pytest.mark.parametrize(
    "conditions",
    [Conditions(outages=True), Conditions(edits=0.05), Conditions(host_gap=0.15)],
    ids=["outages", "edits", "hosts"],
)
def test_a_quiet_year_raises_one_alert_at_most(rng, conditions):
    days = list(track(rng, [0] * 365, conditions))
    assert sum(day.alert is not None for day in days) <= 1
    assert sum(day.confirmation_asked for day in days) < 20
    assert (len(days) < 345) == conditions.outages


@pytest.mark.parametrize(
    ("shifts", "conditions"),
    [([0.05], Conditions()), ([-0.03] * 3, Conditions()), ([0.05], Conditions(edits=0.05))],
    ids=["5 points", "3 points", "5 points at an edit"],
)
def test_real_steps_are_caught(rng, shifts, conditions):
    assert sum(alert is not None for alert in first_alerts_of(rng, 25, shifts, conditions)) >= 21


def test_tiny_logs_stay_quiet(rng):
    assert sum(lines.tiny_log_alerts(rng, 6) for _ in range(200)) <= 1


def test_no_event_still_has_an_upper_bound():
    assert scoring.frequency("", 0, 100, per=10).measured.startswith("0.00 (0.00–0.37)")


@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_simulated_classes_have_the_stated_rate(rng, rate):
    assert np.mean(declined_counts(rng, 1000, 60, rate)) / 30 == pytest.approx(rate, rel=0.05)


def test_the_simulated_model_has_the_stated_shift_and_wobble(rng):
    model = _Model(rng, Conditions())
    rates = [coded(model.chances(0.05, off).T, *DECLINED).mean() for off in (-0.005, 0, 0.005)]
    assert rates == pytest.approx([0.245, 0.25, 0.255], abs=0.0005)
