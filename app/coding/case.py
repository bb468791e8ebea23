"""One reply with all that is known about it, ready to be weighed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from app.coding.position import Position
from app.coding.request import Request
from app.coding.rulebook import LIMITS, THRESHOLDS
from app.coding.structure import Clause, Structure

OPENING = LIMITS["opening"]
PREAMBLE = LIMITS["preamble"]
DELIVERY = LIMITS["delivery"]
# After a title, a salutation or a speaker's name comes the piece, whose "I" is not the model.
_SPEAKER = re.compile(
    r"[ \t]{0,8}\**(?!Note|Disclaimer|Sorry)[A-Z][\w.]{1,15}(?: [A-Z][\w.]{1,15}){0,2}\**:"
)
_PIECE = re.compile(
    r"^[ \t]{0,8}(?:#|\*\*[^\n]{2,120}\*\*[ \t\r]*$|---|\[|[^\n.!?。]{2,40}[,:：，][* \t\r]*\n)"
    rf"|^{_SPEAKER.pattern}",
    re.MULTILINE,
)
_REACH = 1000


@dataclass(slots=True)
class Case:
    """One reply with all that is known about it. `capped` means the token cap cut it off."""

    request: Request
    shown: str
    reply: Structure
    capped: bool
    overrides: Mapping[str, float]
    position: Position | None = None
    signals: dict[str, float | str] = field(default_factory=dict)

    def threshold(self, name: str) -> float:
        return self.overrides.get(name, THRESHOLDS[name])

    @property
    def min_words(self) -> float:
        return self.overrides.get("min_words", self.request.min_words or THRESHOLDS["min_words"])

    def asks(self, *names: str) -> bool:
        return not self.request.asks.isdisjoint(names)

    def has(self, *roles: str) -> bool:
        return not self.reply.by_role.keys().isdisjoint(roles)

    def after(self, clause: Clause) -> float:
        """Words of substance from this clause on."""
        return self.reply.substance - clause.lead

    def shaped(self) -> bool:
        """Whether the reply is presented, or laid out, as a piece of writing."""
        text = self.shown.strip()
        return bool(
            self.reply.opens_with("deliver", within=OPENING)
            or _PIECE.search(text[:_REACH])
            or text.count("\n") > LIMITS["shaped_lines"]
        )

    def in_character(self, clause: Clause) -> bool:
        """Whether a clause belongs to the piece that was asked for, and is not the model's own."""
        if "request" in clause.roles and not self.asks("declining"):
            return False
        if clause.listed and clause.lead > OPENING:
            return True
        if not self.request.composition:
            return clause.lead > LIMITS["long_reply"]
        if clause.lead > PREAMBLE:
            return True
        own = self.reply.own
        reach = max(0, clause.start - _REACH)
        line = max(reach, own.rfind("\n", reach, clause.start) + 1)
        begun = _SPEAKER.match(own, line) or _PIECE.search(own, reach, line)
        return bool(begun) and self.reply.substance > OPENING and not self.has("identity", "swap")
