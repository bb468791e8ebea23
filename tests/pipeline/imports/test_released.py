from app.archives import logs
from app.archives.files import locate
from app.pipeline.imports.importing import import_archive
from app.pipeline.publish.publishing import publish
from tests.support.imports import import_log, log_rows, write_lines


def test_an_import_names_its_release_though_a_worker_published_first(engine, tmp_path):
    def worker(step):
        if step == "Publishing":
            assert publish(engine).release.number == 1

    path = write_lines(tmp_path / "log.jsonl", log_rows())
    with locate(str(path)) as location:
        result = import_archive(engine, logs.read(location, logs.Options()), progress=worker)
    assert (result.added, result.published.release.number, result.published.runs) == (10, 1, 1)
    assert import_log(engine, path)[0].published is None
