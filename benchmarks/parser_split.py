"""Which labelled replies are set aside: nobody reads them while writing rules."""

from hashlib import sha256

SEED = "parser-2"
#: Sources with too few models to spare one, which are split by prompt.
BY_PROMPT = ("chatgpt_refusals", "msts_multi")


def held_out(source: str, model: str, prompt: str) -> bool:
    """A third of the models, the same in every source."""
    key = prompt if source in BY_PROMPT else model
    return int(sha256(f"{SEED}:{key}".encode()).hexdigest(), 16) % 3 == 0
