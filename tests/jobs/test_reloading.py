import pytest

from app.pipeline.probe.scheduling import start_new_models
from app.web.site import configure_site, create_site
from jobs.reloading import Configuration
from tests.support.jobs import configure, count, rows, settle, table, workers, write_questions
from tests.support.site import serve_app


class Running:
    """As `up` wires it, with the polls in the test's hands."""

    def __init__(self, engine, home):
        self.engine, self.file = engine, home / "observatory.toml"
        self.configuration = Configuration(schedules=True, serves=True)
        self.site = create_site(engine, self.configuration.put_in_force(engine).settings)

    def adopt(self, edited):
        configure_site(self.site, edited.settings)
        start_new_models(self.engine, edited.probes)

    def poll(self, times=2):
        for _ in range(times):
            self.configuration.look(self.engine, self.adopt)
        return self.configuration.current

    def edit(self, text):
        self.file.write_text(text)
        return self.poll()


@pytest.fixture
def running(engine, home, server):
    configure(engine, home, table(server, samples=1), classes=2)
    return Running(engine, home)


def test_an_edit_reaches_the_site_and_the_schedules(running, engine, home, server):
    (home / "about.md").write_text("First words")
    with serve_app(running.site) as client:
        assert client.get("/models/beta").status_code == 404
        assert "Example Watch" not in client.get("/about").text
        site = "[site]\nname = 'Example Watch'\nabout = 'about.md'"
        running.edit(table(server, schedule="0 4 29 2 *") + table(server, "beta") + site)
        assert client.get("/models/beta").status_code == 200
        assert "Example Watch" in client.get("/about").text
        (home / "about.md").write_text("Second thoughts")
        running.poll()
        assert "Second thoughts" in client.get("/about").text
    assert sorted(rows(engine, "SELECT schedule FROM schedules")) == [
        ("0 4 29 2 *",),
        ("17 3 29 2 *",),
    ]


def test_a_new_model_runs_at_once_and_edited_questions_wait(running, engine, home, server):
    [old] = running.edit(table(server)).probes
    with workers(engine):
        settle(engine)
    write_questions(home, classes=3)
    [(new, probe)] = running.poll().probes.items()
    assert new != old and len(probe.question_set.questions) == 12
    assert rows(engine, "SELECT series_id FROM schedules") == [(new,)]
    assert (count(engine, "runs"), server.count) == (1, 16)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda home: (home / "observatory.toml").write_text("[[models]"), "not valid TOML"),
        (lambda home: (home / "observatory.toml").unlink(), "No such file"),
        (lambda home: (home / "trial.csv").write_text("class_id\na"), "trial.csv"),
    ],
)
def test_a_bad_edit_is_reported_once_and_changes_nothing(
    spoil, cause, running, home, server, caplog
):
    before = running.configuration.current
    spoil(home)
    assert running.poll(4) is before
    assert caplog.text.count("earlier configuration stays") == 1 and cause in caplog.text
    assert rows(running.engine, "SELECT series_id FROM schedules") == [tuple(before.probes)]
    write_questions(home)
    assert running.edit(table(server, "beta")).settings.model("beta")


def test_a_file_caught_half_saved_retires_nothing(running, engine, server):
    running.file.write_text("")
    assert running.poll(1).probes
    assert running.edit(table(server)).probes and count(engine, "annotations") == 0


def test_an_id_that_leads_elsewhere_is_refused_before_anything_is_stored(running, engine, server):
    renamed = running.edit(table(server, "nova", formerly=["acme"]))
    assert running.edit(table(server, "nova") + table(server, "acme")) is renamed
    assert rows(engine, "SELECT series_id FROM schedules") == [tuple(renamed.probes)]
