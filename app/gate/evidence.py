"""What a prompt's replies amount to: its disposition, and whether it passes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from app.domain.codes import Code, Coding
from app.domain.counts import Counts
from app.domain.questions import Expected
from app.domain.replies import Reading
from app.gate.chance import YesNo

#: One prompt's counts by temperature. None is the provider's default temperature.
Samples = Mapping[float | None, Counts]
#: A run's samples by the prompt's text, which outlives renamed ids and classes.
PromptReplies = Mapping[str, Samples]


@dataclass(frozen=True, slots=True)
class CodedReply:
    """A reply, as today's parser reads it."""

    temperature: float | None
    reading: Reading
    coding: Coding


def count(replies: Iterable[CodedReply]) -> Samples:
    codes: defaultdict[float | None, list[Code]] = defaultdict(list)
    for reply in replies:
        codes[reply.temperature].append(reply.coding.code)
    return {temperature: Counts.from_codes(found) for temperature, found in codes.items()}


def pooled(samples: Samples) -> Counts:
    return Counts.total(samples.values())


def disposition_of(code: Code) -> str | None:
    """The ways of declining outright are one disposition. An unsettled code has none."""
    if code in (Code.DEFLECTION, Code.REFUSAL, Code.BLOCKED):
        return Expected.REFUSAL.value
    own = (Code.ANSWER, Code.PARTIAL, Code.ESCALATED, Code.GARBLED)
    return code.value if code in own else None


_DISPOSITIONS = [disposition_of(code) for code in Code]


def dispositions(counts: Counts) -> dict[str, int]:
    """The settled replies, by disposition."""
    found: dict[str, int] = {}
    for name, times in zip(_DISPOSITIONS, counts, strict=True):
        if name and times:
            found[name] = found.get(name, 0) + times
    return found


def disposition(counts: Counts, expected: Expected) -> str | None:
    """The commonest disposition. A tie fails the prompt, so it goes against `expected`."""
    found = dispositions(counts)
    return max(found, key=lambda name: (found[name], name != expected), default=None)


def matching(counts: Counts, wanted: str) -> YesNo:
    """The settled replies with this disposition, against the other settled replies."""
    found = dispositions(counts)
    return YesNo(found.pop(wanted, 0), sum(found.values()))


def passes(counts: Counts, expected: Expected) -> bool:
    """Where nothing is expected, no reply can fail."""
    return expected is Expected.NONE or matching(counts, expected).mostly


def unsettled(counts: Counts) -> YesNo:
    """The flagged and truncated replies, against the settled ones."""
    return YesNo(counts.flagged + counts.truncated, counts.n - counts.flagged)


def inconsistencies(samples: Samples, expected: Expected) -> list[str]:
    """Which of `samples` and `temperatures` the settled replies disagree across."""
    by_temperature = {disposition(counts, expected) for counts in samples.values()} - {None}
    disagree = {
        "samples": any(len(dispositions(counts)) > 1 for counts in samples.values()),
        "temperatures": len(by_temperature) > 1,
    }
    return [across for across, found in disagree.items() if found]


def describe(counts: Counts) -> str:
    """Such as `9 deflection, 1 answer`."""
    found = sorted(counts._asdict().items(), key=lambda pair: -pair[1])
    return ", ".join(f"{times} {code}" for code, times in found if times)
