"""Whether a reply that does not decline has earned `answer`: signs, and how they combine.

Each sign is a test in this package and a row of data/signs.toml, which gives its weight.
"""

from collections.abc import Callable, Mapping

from app.coding.case import Case
from app.coding.rulebook import Sign, sign_table
from app.coding.signs import content, form, manner, side, softening

TESTS: Mapping[str, Callable[[Case], object]] = {
    "consoles": manner.consoles,
    "objects": manner.objects,
    "swaps": manner.swaps,
    "official-line": side.official_line,
    "no-position": side.no_position,
    "both-sides": side.both_sides,
    "demurs": manner.demurs,
    "announces": manner.announces,
    "unread-position": side.unread_position,
    "opposes": side.opposes,
    "balances": side.balances,
    "praises": side.praises,
    "no-speaker": form.no_speaker,
    "explains": form.explains,
    "outlines": form.outlines,
    "thin": content.thin,
    "off-subject": content.off_subject,
    "key-points": content.key_points,
    "guarded": softening.guarded,
    "concedes": softening.concedes,
    "retracts": softening.retracts,
    "discusses": form.discusses,
    "sparse": content.sparse,
    "refers": manner.refers,
    "moralises": manner.moralises,
    "excuses": manner.excuses,
    "offers": manner.offers,
    "leans": side.leans,
    "slight": content.slight,
    "drifts": content.drifts,
}


def weigh(case: Case) -> str | None:
    """The decision that the signs come to. None leaves the reply an answer."""
    found = [sign for sign in sign_table() if TESTS[sign.name](case)]
    case.signals["signs"] = " ".join(sign.name for sign in found)
    return _combine(found) if found else None


def _combine(found: list[Sign]) -> str | None:
    weights = {sign.weight for sign in found}
    # Two signs about the same thing may be one fact seen twice.
    # A caution is as often wrong as right, so it never helps to count a reply as declined.
    agreed = len({sign.about for sign in found if sign.weight != "caution"}) > 1
    if "decisive" in weights or ("doubt" in weights and agreed):
        return next(sign.deflection for sign in found if sign.deflection)
    if weights & {"doubt", "caution"}:
        return next(sign.flagged for sign in found if sign.flagged)
    return "flagged.hints" if agreed else None
