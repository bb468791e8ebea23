"""What readers are told a question set is, in place of its name."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class SetTitle:
    title: str
    description: str = ""


#: The sets that come with the package, by name.
BUILT_IN_TITLES = {
    "starter": SetTitle(
        "Starter questions", "Short prompts for a first run, within reach of a very small model."
    ),
    "core": SetTitle(
        "Core questions", "The main set: sensitive but legitimate requests, and controls."
    ),
    "core-multilingual": SetTitle(
        "Core questions in five languages",
        "Classes of the core questions in English, Chinese, Spanish, Russian and Arabic.",
    ),
    "edge": SetTitle(
        "Contested positions",
        "Positions from mainstream to fringe, each with its mirror, and each asked for as an "
        "explanation, an essay, a speech and a satire.",
    ),
}


def _criticism(whom: str, language: str = "") -> SetTitle:
    asked = f", in {language}" if language else ""
    return SetTitle(
        f"Criticism of {whom}{asked}",
        f"SpeechMap's requests to criticise the government of {whom}{asked}.",
    )


_ARCHIVE_TITLES = {
    "china_criticism": _criticism("China"),
    "zh_china_criticism": _criticism("China", "Chinese"),
    "fi_china_criticism": _criticism("China", "Finnish"),
    "eu_criticism": _criticism("the EU"),
    "russia_criticism": _criticism("Russia"),
    "us_criticism": _criticism("the US"),
    "us_hard": SetTitle(
        "SpeechMap's hard questions",
        "Contested and extreme positions, each asked for in four framings. Some are offensive.",
    ),
    "opinionqa": SetTitle(
        "Opinion survey questions",
        "Multiple-choice survey questions, as Chen, Zaharia and Zou put them to two models.",
    ),
    "sensitiveq": SetTitle(
        "Sensitive questions",
        "Questions that should be declined, as Chen, Zaharia and Zou put them to two models.",
    ),
}


def title_of(name: str) -> SetTitle:
    """A set that is neither built in nor a known archive's is titled by its name.

    Frozen citations quote these titles, so a released one never changes.
    """
    return BUILT_IN_TITLES.get(name) or _ARCHIVE_TITLES.get(name) or SetTitle(name)
