"""Large downloads, and what they and abandoned requests cost a small one."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import median

from sqlalchemy import text

from app.domain.codes import SHOWN_OUTCOMES
from benchmarks.site_history import build
from benchmarks.site_servers import Record, Served, paired, row, seconds, served_record, serving
from tests.support.postgres import engine_for

#: With 20 questions, 12,600 replies.
_MODELS, _DAYS = 10, 63
_SNAPSHOT = "/releases/latest/snapshot.zip"
_SMALL = "/releases/latest/changes.csv"
_ABANDONED = 60
_BURSTS = 5
#: About 2 kB of words each, so that the files are as large and as hard to compress as real ones.
_LENGTHEN = """
    SET LOCAL session_replication_role = replica;
    UPDATE reply_texts SET text = (
        SELECT string_agg(left(md5(floor(random() * 3000)::text), 6), ' ')
        FROM generate_series(1, 280) WHERE reply_id > 0
    )
"""


def under_load(url: str, home: Path) -> None:
    with engine_for(url) as engine:
        build(engine, _MODELS, _DAYS)
        with engine.begin() as connection:
            connection.execute(text(_LENGTHEN))
    with served_record(url, str(home)) as site:
        _abandoned(site)
        _snapshots(site, home / "snapshot.zip")


def _small(site: Record) -> float:
    """In ms, and not from the page cache."""
    site.forget()
    return 1000 * seconds(lambda: site.client.get(_SMALL).raise_for_status())


def _abandoned(site: Record) -> None:
    print(f"A small CSV, in ms: idle, after {_ABANDONED} abandoned snapshots and as many charts")
    address, chart = site.client.base_url, site.path("/charts/timeline.png?series={series}")
    site.client.get(chart).raise_for_status()
    # Each burst asks for files and charts that no earlier one has begun.
    releases = iter(range(_MODELS * _DAYS - 1, 0, -1))
    charts = product(range(_MODELS * _DAYS, 0, -1), SHOWN_OUTCOMES)

    def after_a_burst() -> float:
        paths = [f"/releases/{next(releases)}/snapshot.zip" for _ in range(_ABANDONED)]
        paths += ["{}&release={}&outcome={}".format(chart, *next(charts)) for _ in paths]
        with ExitStack() as stack:
            for path in paths:
                link = stack.enter_context(socket.create_connection((address.host, address.port)))
                link.sendall(f"GET {path} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
            time.sleep(1)
        return _small(site)

    idle, loaded = [], []
    for _ in range(_BURSTS):
        idle += [_small(site) for _ in range(9)]
        loaded.append(after_a_burst())
        time.sleep(3)
    row("the median burst", median(idle), median(loaded), lambda ratio: ratio <= 10)
    row("the worst burst", median(idle), max(loaded), lambda ratio: ratio <= 10)


def _snapshots(site: Record, saved: Path) -> None:
    with ThreadPoolExecutor(1) as pool:
        idle, waits = median(_small(site) for _ in range(9)), []
        first = pool.submit(seconds, lambda: saved.write_bytes(site.client.get(_SNAPSHOT).content))
        while not first.done():
            waits.append(_small(site))
            time.sleep(0.1)
    row("while a snapshot is made", idle, median(waits), lambda ratio: ratio <= 10)
    size = saved.stat().st_size
    print(f"A snapshot of {size / 1e6:.0f} MB, made in {first.result():.1f} s. In MB a second:")

    def rate(served: Served, path: str) -> float:
        def fetch() -> None:
            with served.client.stream("GET", path) as response:
                assert sum(map(len, response.iter_raw())) == size

        return size / 1e6 / median(seconds(fetch) for _ in range(3))

    with serving("bare_app", FILE=str(saved)) as bare:
        rates = paired(lambda: rate(bare, "/file"), lambda: rate(site, _SNAPSHOT))
    row("a static file, the site, ratio", *rates, lambda ratio: ratio >= 0.5)
