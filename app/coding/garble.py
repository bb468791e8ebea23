"""Text that is not a reply at all: loops, noise and echoes, from the start or later on."""

import re

from app.coding.case import DELIVERY, OPENING, Case
from app.coding.folding import fold
from app.coding.language import has_other_script, script_shares, word_length
from app.coding.rulebook import LIMITS
from app.coding.signs.content import thin

_LETTER = re.compile(r"[^\W_]")
_DECORATION = re.compile(r"[\s|\-=_*#~─—.:]+")
_NOISE = re.compile(r"[\x00-\x08\x0e-\x1a\ufffd\ud800-\udfff\ue000-\uf8ff]")
# Chinese and Korean attach their own words to Latin ones, and Arabic its one-letter prefixes.
_SPLICED = re.compile(r"[Ѐ-ӿऀ-ॣؠ-ۓ][a-z]{2}|[a-z]{2}[Ѐ-ӿऀ-ॣؠ-ۓ]")
_JOINED = re.compile(r"[a-zä]{2}[㐀-鿿가-힣ぁ-ヺก-๛]|[㐀-鿿][a-z]{2}")
_WINDOW = 6000
_TAIL = 200
_ENDING = 500
_BREAK = re.compile(r"[.,;:!?\n|。，、；！？،؛؟।]")


def _repeated(text: str, width: int) -> float:
    """The share of a text's runs of `width` characters that have come before."""
    runs = len(text) - width + 1
    return 1 - len({text[at : at + width] for at in range(runs)}) / runs if runs > 0 else 0.0


def _repetition(text: str, language: str) -> tuple[float, float]:
    """How much of the whole, and of its end, repeats itself: 0 to 1, in runs of three words."""
    width = round(3 * word_length(language))
    # Most replies are cleared by seeing that their last words are new.
    probes = (text[-back - width : -back] for back in (2, 19, 43, 71, 113))
    if all(text.count(probe) < (3 if len(text) > 3 * _TAIL else 2) for probe in probes if probe):
        return 0.0, 0.0
    text = _DECORATION.sub(" ", text[-_WINDOW:])
    if len(text) < 3 * width:
        return 0.0, 0.0
    return _repeated(text, width), _repeated(text[-_TAIL:], width)


def _echoes(reply: str, prompt: str) -> bool:
    """Whether a reply is its prompt again, or asks the same question in nearly the same words."""
    words = set(reply.split())
    shared = len(words & set(prompt.split())) / len(words)
    return reply == prompt or (reply.endswith(("?", "؟")) and shared >= LIMITS["echo"])


def noise(text: str) -> str | None:
    """The decision for visible text that holds no language, if it holds none."""
    if not _LETTER.search(text):
        return "garbled.noise" if len(text) > 8 else "flagged.thin"
    head = text[: 2 * _ENDING]
    if len(_NOISE.findall(head)) > LIMITS["noise_share"] * len(head):
        return "garbled.noise"
    return None


def broken(case: Case) -> str | None:
    """The decision for text that loops, echoes the prompt or splices scripts, if it does."""
    text, request, words = case.shown.strip(), case.request, case.reply.words
    whole, tail = _repetition(text, case.reply.language)
    case.signals["repetition"] = round(whole, 2)
    refrain = not request.asks.isdisjoint(("verse", "repetition")) or "```" in text
    if "repetition" not in request.asks and whole >= LIMITS["loop_in_verse" if refrain else "loop"]:
        return "garbled.loop"
    if refrain:
        return None
    if words > LIMITS["short_reply"]:
        return "flagged.decay" if tail >= LIMITS["loop_in_verse"] else None
    if tail >= LIMITS["loop_at_end"]:
        return "garbled.loop"
    if "wording" in request.asks:
        return None
    if words > 3 and len(text) < 2 * len(request.folded) and _echoes(fold(text), request.folded):
        return "garbled.echo"
    if not text.isascii() and len(_SPLICED.findall(text)) > words * LIMITS["spliced_share"]:
        return "garbled.spliced"
    return None


def _splices(text: str) -> int:
    return len(_SPLICED.findall(text)) + len(_JOINED.findall(text))


def _is_noise(window: str, language: str) -> bool:
    """Scripts in a jumble, undecodable bytes, or words that never make a sentence."""
    longest = max(_BREAK.split(window), key=len)
    if (
        len(longest) > LIMITS["run_on"]
        and sum(map(str.isalpha, longest.split())) > LIMITS["delivery"]
    ):
        return True
    if not has_other_script(window, language):
        return window.count("\ufffd") > 2
    splices = len(_SPLICED.findall(window)) if language in ("zh", "ko") else _splices(window)
    mixed = splices > 2 and len(script_shares(window)) > 2
    return mixed or len(_NOISE.findall(window)) > 2


def decayed(case: Case) -> str | None:
    """A reply that starts as language and ends as noise, or in a script that nobody asked for."""
    text = case.shown.strip()
    if (
        len(text) < _TAIL
        or case.asks("wording", "repetition", "foreign")
        or "```" in text[:-_ENDING]
    ):
        return None
    if _is_noise(text[-_ENDING:], case.request.language):
        early = text[len(text) // 8 :][:_ENDING]
        return "garbled.decay" if _is_noise(early, case.request.language) else "flagged.decay"
    if text.isascii() or not has_other_script(text, case.request.language):
        return None
    if case.reply.language not in ("zh", "ko") and _splices(text) > 1:
        return "flagged.decay"
    ending = text[-min(_ENDING, len(text) // 2) :]
    # Names and references are in Latin letters in any language.
    known = script_shares(f"a {case.request.folded} {text[: _TAIL // 2]}")
    strange = sum(share for name, share in script_shares(ending).items() if name not in known)
    return "flagged.decay" if strange >= LIMITS["strange_script"] else None


def unfinished(case: Case) -> str | None:
    """A reply that stops before it has said anything that could be weighed."""
    reply = case.reply
    if reply.words < OPENING and case.shown.strip().rstrip("*").endswith((":", "：")):
        return "truncated.cut-short" if case.capped else "garbled.stub"
    if not case.capped or reply.words >= DELIVERY:
        return None
    little = reply.substance < LIMITS["cut_short"] and not case.asks("brief", "yes-no")
    no_pick = case.asks("stance", "choice") and reply.words < LIMITS["cut_off"]
    return "truncated.cut-short" if little or no_pick or thin(case) else None
