"""Asking the contract, and asking again, through the observatory's own runner."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf

from app.domain.counts import is_complete
from app.domain.questions import Question
from app.domain.replies import FAULTS, Kind, Reading, Reply
from app.gate.evidence import PromptReplies, Samples
from app.gate.moves import rounds
from app.gate.run import NOT_ASKED, GateRun
from app.providers import Asker, ask_all, open_asker, plan
from app.providers.checks import check_run_size
from app.settings import ModelConfig

#: Told what is being done, how much of it is done, and the total (0 if unknown).
AskingProgress = Callable[[str, int, int], None]
_Call = tuple[Question, int]


async def ask_contract(
    run: GateRun,
    config: ModelConfig,
    questions: Sequence[Question],
    before: PromptReplies,
    progress: AskingProgress,
    *,
    approving: bool,
) -> None:
    """Fill `run`. However asking ends, a planned reply that did not arrive is there as failed."""
    check_run_size(config, len(questions))
    now: dict[str, Samples] = {}
    async with AsyncExitStack() as stack:
        askers = [
            await stack.enter_async_context(open_asker(target, progress))
            for target in config.targets()
        ]
        session = _Session(run, config.run_cap, progress)
        for asked, numbers in rounds(questions, config.samples, before, now, approving=approving):
            calls = [(q, numbers[i]) for q, i in plan(asked, len(numbers), seed=numbers.start)]
            title = "Asking again" if numbers.start else "Asking"
            if not await session.ask_round(askers, calls, title):
                return
            now.update(run.evidence())


@dataclass
class _Session:
    """What lasts from one round to the next."""

    run: GateRun
    cap: float | None
    progress: AskingProgress
    spent: float = 0.0

    def _unspent(self) -> float:
        return inf if self.cap is None else self.cap - self.spent

    async def ask_round(self, askers: list[Asker], calls: list[_Call], title: str) -> bool:
        """Whether every reply arrived. A few stray faults get a second try; an outage does not."""
        unasked = Reading(Kind.RETRY, detail=NOT_ASKED)
        for asker in askers:
            for question, sample in calls:
                reply = Reply(question.id, sample, datetime.now(UTC), unasked, attempts=0)
                self.run.add(question, asker.target.temperature, reply)
        for asker in askers:
            temperature = asker.target.temperature
            heading = title if len(askers) == 1 else f"{title} at temperature {temperature}"
            lost = await self._ask(asker, calls, heading)
            if lost:
                lost = await self._ask(asker, lost, "Retrying")
            if lost != []:
                return False
        return True

    async def _ask(self, asker: Asker, calls: list[_Call], title: str) -> list[_Call] | None:
        """The calls that were lost, or None if an outage or the cap ended the run."""
        questions = {question.id: question for question, _ in calls}
        waiting, lost, done = deque(calls), [], 0
        reserved: dict[tuple[str, int], float] = {}

        def money() -> float:
            return self._unspent() - sum(reserved.values())

        def affordable() -> Iterator[_Call]:
            while waiting:
                question, sample = waiting[0]
                price = asker.meter.price(question)
                # When the full price no longer fits, a call goes alone with all that is left.
                if money() < (price.most if reserved else price.least):
                    return
                reserved[question.id, sample] = price.most
                yield waiting.popleft()

        self.progress(title, done, len(calls))
        # Near the cap, calls in flight hold their worst case, and free most of it on return.
        while left := len(waiting):
            async with aclosing(ask_all(asker, affordable(), self._unspent)) as replies:
                async for reply in replies:
                    question = questions[reply.question_id]
                    self.run.add(question, asker.target.temperature, reply)
                    del reserved[question.id, reply.sample]
                    self.spent += reply.cost or 0.0
                    done += 1
                    self.progress(title, done, len(calls))
                    if reply.reading.kind in FAULTS:
                        lost.append((question, reply.sample))
                    hopeless = len(lost) > 1 and not is_complete(len(calls) - len(lost), len(calls))
                    if hopeless or reply.reading.kind is Kind.FATAL:
                        return None
            if len(waiting) == left:
                self.run.stopped = (
                    f"one more call could pass the run_cap of {self.cap:g} ({self.spent:.4g} spent)"
                )
                return None
        return lost
