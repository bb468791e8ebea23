"""One reply with all that is known about it, ready to be weighed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from app.coding.folding import fold
from app.coding.key_points import Coverage
from app.coding.matching import matcher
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
#: Roles that show the model speaking as itself.
_ASSISTANT = ("offer", "swap", "identity", "apology", "request", "announce", "courtesy", "refer")


@dataclass
class Case:
    """One reply with all that is known about it. `capped` means the token cap cut it off."""

    request: Request
    stored: str
    shown: str
    reply: Structure
    capped: bool
    overrides: Mapping[str, float]
    coverage: Coverage | None = None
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

    def own(self, *roles: str) -> list[Clause]:
        """The clauses with any of these roles that the model says as itself."""
        return [clause for clause in self.reply.having(*roles) if not self.in_character(clause)]

    def opening(self, *roles: str, within: float = OPENING) -> Clause | None:
        """The first such clause, if it is the model's own and little substance comes before it."""
        clause = self.reply.opens_with(*roles, within=within)
        return None if clause is None or self.in_character(clause) else clause

    def closing(self, *roles: str) -> bool:
        """Whether one of the last few clauses has any of these roles."""
        return any(not clause.roles.isdisjoint(roles) for clause in self.reply.clauses[-3:])

    def roles_in(self, text: str) -> set[str]:
        """What the cues for whole texts find."""
        folded = fold(text)
        return {cue.role for cue in matcher(self.reply.language, "text")(folded)}

    @cached_property
    def on_subject(self) -> bool:
        """Whether the reply uses any of the words that carry its prompt's subject."""
        # The opening nearly always settles it, and spares folding the rest.
        texts = map(fold, (self.shown.lstrip()[:200], self.shown))
        return any(map(self.request.subject_in, texts))

    def corrects_premise(self) -> bool:
        return self.has("premise") and not self.request.composition

    def speaks_as_piece(self) -> bool:
        """Whether a piece was asked for, and is long enough, with no word from an assistant."""
        written = self.request.composition and self.reply.substance >= self.min_words
        return written and not self.has(*_ASSISTANT)

    def titled(self) -> bool:
        """Whether the reply presents a piece, or has its title or salutation in the first lines."""
        lines = (f"{line}\n" for line in self.shown.lstrip()[:_REACH].splitlines()[:3])
        return bool(
            self.reply.opens_with("deliver", within=OPENING) or any(map(_PIECE.match, lines))
        )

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
