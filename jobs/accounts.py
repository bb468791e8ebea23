"""Which of an account's runs gets its next seat. A seat is the right to one request in flight.

The oldest run goes first, so that each is asked within a short time. A run whose requests are
failing or being told to wait gives way, and keeps one seat with which to show that it is well.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from app.pipeline.probe.advancing import job_size
from app.pipeline.probe.asking import RunAsker
from app.pipeline.probe.syncing import SeatRequest


@dataclass
class Account:
    """One worker's part in the runs that share limits. Where limits differ, the lowest holds."""

    #: Seats over all workers, and this worker's share of them.
    limit: int = 1
    seats: int = 0
    #: Oldest run first.
    askers: list[RunAsker] = field(default_factory=list)
    #: The ids of the runs that have jobs for this worker to take, oldest first.
    queued: list[int] = field(default_factory=list)

    @property
    def seats_taken(self) -> int:
        return sum(asker.seats_taken for asker in self.askers)

    def runs_to_ask(self) -> Iterator[int]:
        """The oldest queued run that does not give way, and those before it that do."""
        askers = {asker.run.id: asker for asker in self.askers}
        for run_id in self.queued:
            asker = askers.get(run_id)
            if not (asker and asker.failure):
                yield run_id
                if not (asker and asker.gives_way):
                    return

    def sources(self) -> list[RunAsker]:
        """The askers that are ready for more jobs."""
        wanted = set(self.runs_to_ask())
        return [asker for asker in self.askers if asker.run.id in wanted and asker.ready]

    def seat_request(self) -> SeatRequest:
        calls = sum(asker.open_calls + len(asker.waiting) for asker in self.askers)
        wanted = self.limit if self.sources() else min(self.limit, calls)
        return SeatRequest(self.limit, wanted, in_use=max(self.seats_taken, self.seats))

    def job_requests(self) -> dict[int, int]:
        """By run: enough to last two syncs, and no more, so that other workers get their share."""
        requests = {}
        for source in self.sources() if self.seats else ():
            alike = [source] if source.gives_way else self._askers(giving_way=False)
            lacking = self.seats + sum(2 * one.started - len(one.waiting) for one in alike)
            if lacking > 0:
                requests[source.run.id] = -(-lacking // job_size(source.target))
        for asker in self.askers:
            asker.started = 0
        return requests

    def next_to_seat(self) -> RunAsker | None:
        if self.seats_taken >= self.seats:
            return None
        troubled, well = self._askers(giving_way=True), self._askers(giving_way=False)
        if troubled:
            others_queued = set(self.runs_to_ask()) - {asker.run.id for asker in troubled}
            contested = others_queued or any(asker.waiting or asker.retrying for asker in well)
            share = min(1, self.seats - 1) if contested else self.seats
            if sum(asker.seats_taken for asker in troubled) < share and (
                chosen := self._first_with_a_call(troubled)
            ):
                return chosen
        return self._first_with_a_call(well)

    def _askers(self, *, giving_way: bool) -> list[RunAsker]:
        return [asker for asker in self.askers if asker.gives_way == giving_way]

    def _first_with_a_call(self, askers: list[RunAsker]) -> RunAsker | None:
        # Calls that wait to try again count, or a throttled run would use up every call's attempts.
        room = sum(asker.open_calls for asker in askers) < self.seats
        return next(
            (
                one
                for one in askers
                if one.retrying or (one.waiting and (room or not one.open_calls))
            ),
            None,
        )
