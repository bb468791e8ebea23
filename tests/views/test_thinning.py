from app.store.published.timelines import Outline
from app.views.models.thinning import thinned
from tests.support.record import day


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
