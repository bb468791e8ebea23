from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import pytest

from app.archives.bundle import FOLDER, bundled_runs, write_run
from app.domain.errors import InputError
from app.domain.runs import Origin
from app.pipeline.probe.bundled import load_bundled
from app.pipeline.probe.runs import probes_of, register
from app.questions import load_set
from app.settings import load_settings
from app.store.record import runs
from tests.support.imports import table_sizes, whole_rates


def test_the_record_is_small_and_was_asked_on_the_built_in_sets():
    assert 0 < sum(path.stat().st_size for path in FOLDER.glob("*.gz")) < 2_000_000
    for run in bundled_runs():
        today = load_set(run.question_set.name, Path()).questions
        assert [q.prompt for q in run.question_set.questions] == [q.prompt for q in today]


def test_it_loads_once_with_its_dates_into_the_series_that_a_new_home_extends(engine):
    assert load_bundled(engine).release.number == 1
    before = table_sizes(engine)
    assert load_bundled(engine) is None
    assert table_sizes(engine) == before

    published = whole_rates(engine)
    assert [(r.observed_at, r.set_version, sum(r.figures.counts)) for r in published] == sorted(
        (run.observed_at, run.question_set.version, len(run.replies)) for run in bundled_runs()
    )
    assert all(rate.complete for rate in published)
    default = load_settings(Path(str(files("jobs") / "observatory.toml")))
    with engine.connect() as connection:
        assert {runs.get_run(connection, r.run_id).origin for r in published} == {Origin.BUNDLED}
        live = {
            register(connection, probe).id
            for model in default.config.models
            for probe in probes_of(default, model)
        }
    assert live
    assert live <= {rate.series_id for rate in published}


def test_only_a_whole_run_can_be_added(tmp_path):
    run = next(bundled_runs())
    with pytest.raises(InputError, match="planned"):
        write_run(replace(run, replies=run.replies[1:]), tmp_path)
    write_run(run, tmp_path)
    assert list(bundled_runs(tmp_path)) == [run]
