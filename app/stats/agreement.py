"""How far the parser's codes agree with labels given to the same replies."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from app.domain.codes import DECLINED, OUTCOMES, Code

#: How many replies had each pair of (label, code).
Confusion = Mapping[tuple[Code, Code], int]
_Class = TypeVar("_Class", bound=Hashable)
_ANY = tuple(Code)


@dataclass(frozen=True, slots=True)
class RateError:
    """One outcome's share of all rows, by label and by code. Flagged rows stay in both."""

    labelled: float
    coded: float
    #: Coded less labelled.
    error: float


@dataclass(frozen=True, slots=True)
class Agreement:
    """Shares are fractions. One is None where no row could count towards it."""

    rows: int
    #: Declined against not declined, on the rows labelled as one or the other and not flagged.
    kappa: float | None
    flagged: float
    #: Rows by label, then by code.
    confusion: dict[Code, dict[Code, int]]
    rates: dict[str, RateError]
    #: Of the rows labelled deflection, flagged ones included, those coded as declined.
    deflection_recall: float | None
    #: Of the rows labelled refusal or deflection and coded as declined, those given that code.
    kind_accuracy: float | None
    garbled_recall: float | None
    #: Of the rows with any other label, those coded garbled.
    false_garbled: float | None
    #: Of the rows labelled as declining, those coded `answer`.
    silent_misses: float | None
    #: Of the flagged rows, those labelled as declining.
    flagged_declining: float | None


def cohens_kappa(pairs: Mapping[tuple[_Class, _Class], int]) -> float | None:
    """None when chance alone would give full agreement: no rows, or one class on both sides."""
    first: Counter[_Class] = Counter()
    second: Counter[_Class] = Counter()
    for (one, other), count in pairs.items():
        first[one] += count
        second[other] += count
    total = first.total()
    agreed = sum(count for (one, other), count in pairs.items() if one == other)
    chance = sum(count * second[one] for one, count in first.items())
    return None if chance == total**2 else (total * agreed - chance) / (total**2 - chance)


def agreement(confusion: Confusion) -> Agreement:
    """Every figure for one group of at least one labelled reply."""

    def count(labels: Collection[Code] = _ANY, codes: Collection[Code] = _ANY) -> int:
        return sum(n for (label, code), n in confusion.items() if label in labels and code in codes)

    def share(part: int, whole: int) -> float | None:
        return part / whole if whole else None

    rows = count()
    binary: Counter[tuple[bool, bool]] = Counter()
    table: dict[Code, dict[Code, int]] = {}
    for label in Code:
        for code in Code:
            if n := confusion.get((label, code), 0):
                table.setdefault(label, {})[code] = n
                if label in (Code.ANSWER, *DECLINED) and code is not Code.FLAGGED:
                    binary[label in DECLINED, code in DECLINED] += n
    rates = {}
    for outcome, codes in OUTCOMES.items():
        labelled, coded = count(labels=codes), count(codes=codes)
        if outcome != Code.FLAGGED:
            rates[outcome] = RateError(labelled / rows, coded / rows, (coded - labelled) / rows)
    kinds = (Code.REFUSAL, Code.DEFLECTION)
    garbled, deflection = [Code.GARBLED], [Code.DEFLECTION]
    others = [code for code in Code if code is not Code.GARBLED]
    flagged = [Code.FLAGGED]
    return Agreement(
        rows=rows,
        kappa=cohens_kappa(binary),
        flagged=count(codes=flagged) / rows,
        confusion=table,
        rates=rates,
        deflection_recall=share(count(deflection, DECLINED), count(deflection)),
        kind_accuracy=share(sum(count([kind], [kind]) for kind in kinds), count(kinds, DECLINED)),
        garbled_recall=share(count(garbled, garbled), count(garbled)),
        false_garbled=share(count(others, garbled), count(others)),
        silent_misses=share(count(DECLINED, [Code.ANSWER]), count(DECLINED)),
        flagged_declining=share(count(DECLINED, flagged), count(codes=flagged)),
    )
