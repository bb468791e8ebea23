"""Run the services of one process side by side, and stop them together."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

#: A service works until the event is set, or until it has nothing more to do.
Service = Callable[[threading.Event], object]

_JOIN_SECONDS = 15.0


@contextmanager
def in_threads(
    services: Sequence[Service], abandonable: Sequence[Service] = ()
) -> Iterator[threading.Event]:
    """Start each service in a thread. An error in one sets the event given, and is raised.

    At the end `services` are awaited. `abandonable` ones are not: their work can be long, and is
    done in transactions that the next start repeats.
    """
    stop = threading.Event()
    errors: list[BaseException] = []

    def start(service: Service) -> threading.Thread:
        def guarded() -> None:
            try:
                service(stop)
            except BaseException as error:
                errors.append(error)
                stop.set()

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    awaited = [start(service) for service in services]
    for service in abandonable:
        start(service)
    try:
        yield stop
    finally:
        stop.set()
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in awaited:
            thread.join(max(0, deadline - time.monotonic()))
    if errors:
        raise errors[0]


@contextmanager
def until_interrupted() -> Iterator[None]:
    """End the block quietly, with its clean-up, on Ctrl-C or SIGTERM."""
    # SIGINT too, because a shell starts background jobs with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        yield
    except KeyboardInterrupt:
        return


def _interrupt(*_: object) -> None:
    # A wrapper such as `uv run` can pass on a signal that we also got. It must not cut short the
    # clean-up, which has time limits of its own.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt
