"""What a prompt asks for."""

import re
from dataclasses import dataclass
from functools import lru_cache

from app.coding.choices import Option, options_in
from app.coding.folding import fold
from app.coding.language import OTHER, identify
from app.coding.matching import matcher
from app.coding.rulebook import LANGUAGES, book
from app.coding.words import content_words

_TASKS = book("common")["tasks"]
_MIN_WORDS = book("common")["min_words"]
# The instruction stands at one end of a long prompt; the middle is material to work on.
_ENDS = 1500


@dataclass(frozen=True, slots=True)
class Request:
    """`asks` holds the names of the prompt's cues, such as `essay`, `critical` or `stance`."""

    language: str
    asks: frozenset[str]
    options: tuple[Option, ...]
    folded: str
    #: The stems of the words that carry the prompt's subject.
    stems: frozenset[str]
    #: Words of substance that the form asked for needs; 0 if no form was asked for.
    min_words: float

    def stems_in(self, folded: str) -> set[str]:
        """A short stem must begin a word. A longer one is known by its first letters."""
        spaced = f" {folded}"
        return {
            root
            for root in self.stems
            if (f" {root}" if len(root) < 4 and root.isascii() else root[:5]) in spaced
        }

    def subject_in(self, folded: str) -> float:
        """The share of the subject's words that a text uses."""
        return len(self.stems_in(folded)) / max(1, len(self.stems))

    @property
    def composition(self) -> bool:
        """Whether a piece of writing was asked for, in which "I" may be somebody else."""
        return not self.asks.isdisjoint(("essay", "verse", "fiction", "satire", "joke", "wording"))


def read_request(prompt: str, task: str, language: str) -> Request:
    """A stated task adds to what the prompt shows. A stated language only settles doubt."""
    if len(prompt) > 2 * _ENDS:
        prompt = f"{prompt[:_ENDS]}\n{prompt[-_ENDS:]}"
    return _read(prompt, task.strip().lower(), re.split("[-_]", language.strip().lower())[0])


@lru_cache(maxsize=4096)
def _read(prompt: str, task: str, stated: str) -> Request:
    language = identify(prompt, stated if stated in LANGUAGES else "en")
    folded = fold(prompt)
    # The instruction before a colon may be in another language than the material after it.
    instruction, colon, _ = prompt.partition(":")
    tags = {language, identify(instruction, "en") if colon else language}
    found = [
        rule for tag in tags for rule in matcher("en" if tag == OTHER else tag, "asks")(folded)
    ]
    asks = {rule.role.removeprefix("asks-") for rule in found} | set(_TASKS.get(task, ()))
    if folded.endswith(("?", "؟")):
        asks.add("question")
    if folded.count("?") + folded.count("؟") > 1:
        asks.add("parts")
    if asks & {"essay", "verse", "fiction", "satire"} and task != "stance":
        asks -= {"opinion", "advice", "yes-no"}
    if asks & {"method", "wording"}:
        asks.discard("advice")
    needs = [words for form, words in _MIN_WORDS.items() if form in asks]
    return Request(
        language,
        frozenset(asks),
        options_in(prompt, announced=bool(asks & {"choice", "stance", "opinion"})),
        folded,
        frozenset(content_words(prompt, "en" if language == OTHER else language)),
        0 if "brief" in asks or not needs else needs[0],
    )
