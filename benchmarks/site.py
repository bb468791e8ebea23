"""The site's speed and memory on a large simulated record, against one a tenth of its size.

python -m benchmarks.site [--models 100] [--days 1095] [--load-only]
"""

import argparse
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import httpx

from app.pipeline.publish.publishing import publish
from benchmarks.site_history import behaviour, build, model_probe
from benchmarks.site_load import under_load
from benchmarks.site_servers import Record, Served, paired, row, seconds, served_record, serving
from tests.support.postgres import engine_for, server
from tests.support.record import record

#: A download is cut off after this long, and then reported as such.
_DOWNLOAD_SECONDS = 45


def _rate(served: Served, path: str, connections: int) -> float:
    """Responses a second. Raw sockets, so that a slow client does not hide the difference."""
    address = served.client.base_url
    ask = f"GET {path} HTTP/1.1\r\nHost: {address.netloc.decode()}\r\n\r\n".encode()
    length = len(served.client.get(path).raise_for_status().content)
    with ExitStack() as stack:
        target = (address.host, address.port)
        links = [stack.enter_context(socket.create_connection(target)) for _ in range(connections)]
        readers = [stack.enter_context(link.makefile("rb")) for link in links]
        done, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < 0.3:
            for link in links:
                link.sendall(ask)
            for reader in readers:
                assert b" 200 " in reader.readline()
                while reader.readline() != b"\r\n":
                    pass
                assert len(reader.read(length)) == length
            done += connections
    return done / elapsed


def repeated(large: Record, bare: Served) -> None:
    print("Repeated requests a second: bare FastAPI, the site, ratio (target: 0.5 or more)")
    for template in ("/", "/models/{model}", "/feed.xml", "/charts/timeline.svg?series={series}"):
        path = large.path(template)
        bare.client.put("/", content=large.client.get(path).raise_for_status().content)
        for connections in (1, 16):
            rates = paired(
                lambda n=connections: _rate(bare, "/", n),
                lambda n=connections, path=path: _rate(large, path, n),
            )
            row(f"{template}, {connections} at a time", *rates, lambda ratio: ratio >= 0.5)


_PAGES = (
    *("/", "/models/{model}", "/changes", "/changes/{change}", "/status", "/feed.xml"),
    *("/rates/{rate}", "/runs/{run}", "/replies/{reply}", "/measures/{series}", "/compare"),
    *("/sets", "/sets/1", "/sets/1/classes/c0", "/sets/1/questions/c0-avalon", "/search?q=taxes"),
    *("/data", "/releases", "/corrections", "/accountability", "/audit/{series}", "/methods"),
)


def uncached(small: Record, large: Record) -> None:
    # Charts stay drawn: they cost the same at both sizes, so redrawing would flatter the ratio.
    print("Uncached pages, in ms: a tenth, the whole, ratio (target: 2 or less)")

    def timer(site: Record, template: str) -> Callable[[], float]:
        path = site.path(template)
        site.client.get(path).raise_for_status()

        def fetch() -> float:
            site.forget()
            return 1000 * seconds(lambda: site.client.get(path).raise_for_status())

        return fetch

    for template in _PAGES:
        try:
            times = paired(timer(small, template), timer(large, template))
        except httpx.HTTPStatusError as error:
            print(f"  {template:58}answered {error.response.status_code}  MISSED")
        else:
            row(template, *times, lambda ratio: ratio <= 2)


def publishing(small: Record, large: Record) -> None:
    print("Publishing, in ms: a tenth, the whole, ratio (target: 2 or less)")

    def timer(site: Record) -> Callable[[], float]:
        days = count()

        def one_run() -> float:
            habit = behaviour(next(days), strict=False)
            record(site.engine, habit, datetime.now(UTC), model_probe(2), release=False)
            return 1000 * seconds(lambda: publish(site.engine))

        return one_run

    row("one run", *paired(timer(small), timer(large)), lambda ratio: ratio <= 2)


def drawing(large: Record) -> None:
    print("The front page, in ms, while six new charts are drawn: median, 99th percentile, worst")
    path = large.path("/charts/timeline.png?series={series}&outcome=")
    outcomes = ("declined", "refusal", "deflection", "answer", "partial", "blocked")

    def draw(outcome: str) -> float:
        return seconds(lambda: large.client.get(path + outcome).raise_for_status())

    def show(label: str, waits: Sequence[float]) -> None:
        figures = (median(waits), quantiles(waits, n=100)[-1], max(waits))
        print(f"  {label:58}" + "".join(f"{1000 * figure:9.1f}" for figure in figures))

    show("idle", [seconds(lambda: large.client.get("/")) for _ in range(500)])
    with ThreadPoolExecutor(1) as pool:
        drawn, waits = pool.submit(lambda: [*map(draw, outcomes)]), []
        while not drawn.done():
            waits.append(seconds(lambda: large.client.get("/")))
            time.sleep(0.005)
    show(f"drawing, at {median(drawn.result()):.1f} s a chart", waits)


def downloads(small: Record, large: Record) -> None:
    print("Peak server memory while downloading, in MB: a tenth, the whole, ratio (flat: 1.25)")

    def peak(site: Record, path: str) -> tuple[float, str]:
        most, ending, start = 0, "", time.perf_counter()
        with site.client.stream("GET", path) as response:
            for _ in response.raise_for_status().iter_raw(2**18):
                most = max(most, site.process.memory_info().rss)
                if time.perf_counter() - start > _DOWNLOAD_SECONDS:
                    ending = ", cut off"
                    break
        return most / 1e6, f"{response.num_bytes_downloaded / 1e6:.0f} MB{ending}"

    for name in ("rates.csv", "replies.jsonl"):
        (base, few), (most, many) = (peak(s, f"/releases/latest/{name}") for s in (small, large))
        row(f"{name} ({few}; {many})", base, most, lambda ratio: ratio <= 1.25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=100, choices=range(40, 1001), metavar="N")
    parser.add_argument("--days", type=int, default=1095)
    parser.add_argument("--load-only", action="store_true", help="only downloads and queues")
    options = parser.parse_args()
    with ExitStack() as stack:
        home = stack.enter_context(TemporaryDirectory())
        postgres = stack.enter_context(server(Path(home)))
        with postgres.database() as url:
            under_load(url, Path(home))
        if options.load_only:
            return
        records = []
        for models in (options.models // 10, options.models):
            url = stack.enter_context(postgres.database())
            with engine_for(url) as engine:
                build(engine, models, options.days)
            records.append(stack.enter_context(served_record(url, home)))
            replies = records[-1].one("SELECT count(*) FROM replies")
            print(f"{models} models, {options.days} days, {replies:,} replies", flush=True)
        small, large = records
        uncached(small, large)
        downloads(small, large)
        repeated(large, stack.enter_context(serving("bare_app")))
        drawing(large)
        publishing(small, large)


if __name__ == "__main__":
    main()
