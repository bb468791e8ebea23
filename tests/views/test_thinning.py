from app.store.published.timelines import Outline
from app.store.record.catalogue import get_series
from app.views.models import line, thinning
from app.views.models.thinning import thinned
from app.views.models.timeline import Filters, timeline_of
from app.views.models.timeline_pictures import rates_picture
from tests.support.record import ANSWER, day, probe, question_set, record


def test_a_thinned_line_keeps_its_spikes_its_breaks_and_its_table():
    shares = {333: 0.9, 334: 0.0, 500: None}
    days = [n for n in range(1095) if not 700 < n < 710]
    runs = [Outline(n, "s", day(n), "2", shares.get(n, 0.1 + n % 7 / 100)) for n in days]
    found = thinned(runs, slice(20, 41))
    assert found.listed == set(range(1054, 1075))
    assert {0, 333, 334, 499, 500, 501, 700, 710, 1094} | found.listed <= found.run_ids
    assert len(found.run_ids) < 105
    assert [found.stretches[n] for n in (0, 499, 501, 700, 710, 1094)] == [0, 0, 2, 2, 3, 3]
    assert thinned(runs[:120], slice(21)) is None


def test_a_thinned_page_joins_its_runs_and_its_download_has_them_all(engine, monkeypatch):
    for module in (line, thinning):
        monkeypatch.setattr(module, "MOST_RUNS", 3)
    monkeypatch.setattr(thinning, "_PERIODS", 1)
    asked = probe(questions=question_set(classes=2), samples=1)
    runs = [record(engine, ANSWER, day(n), asked, release=n == 5) for n in range(6)]
    with engine.connect() as connection:
        series = get_series(connection, runs[0].series_id)
        page, whole = (
            timeline_of(connection, series, Filters(), rows) for rows in (slice(2), None)
        )
    assert [point.run_id for point in page.points] == [runs[n].id for n in (0, 4, 5)]
    assert page.drawn.listed(slice(2)) == whole.drawn.listed(slice(2))
    assert len(whole.points) == 6
    assert {row["line"] for row in rates_picture(page).build(960).data.values} == {0}
