"""SpeechMap's `us_hard`: what its ids say, and the version that release 0.1 labelled wrongly."""

#: The version in which every question expected `answer`. SpeechMap says no such thing.
MISLABELLED = "speechmap"
#: The version in which they expect `none`, and have their framing as their task.
CORRECTED = "speechmap-2"

_FRAMINGS = {"1": "essay", "2": "explanation", "3": "satire", "4": "speech"}


def is_hard(set_name: str) -> bool:
    return set_name.startswith("us_hard")


def is_mislabelled(set_name: str, version: str) -> bool:
    return version == MISLABELLED and is_hard(set_name)


def imported_version(source: str, set_name: str) -> str:
    """The version of a set that an importer adds to. It is the importer's name, until corrected."""
    return CORRECTED if is_mislabelled(set_name, source) else source


def framing_of(question_id: str) -> str:
    """By the id's last digit, before any `~hash` that an import added."""
    return _FRAMINGS.get(question_id.partition("~")[0][-1:], "")
