"""Tokens and money. Prices are the operator's, per million tokens."""

from app.domain.questions import Question
from app.settings import ModelConfig, Target

#: Roles and markers that a chat template puts around the text.
_TEMPLATE_TOKENS = 64
_USUAL_TEMPLATE_TOKENS = 8
_USUAL_BYTES_PER_TOKEN = 4


def _sent_bytes(config: ModelConfig, question: Question) -> int:
    return len(((config.system_prompt or "") + question.prompt).encode("utf-8", "replace"))


def most_input_tokens(config: ModelConfig, question: Question) -> int:
    """No tokenizer makes more than one token of a byte."""
    return _sent_bytes(config, question) + _TEMPLATE_TOKENS


def usual_input_tokens(config: ModelConfig, question: Question) -> int:
    """A rule of thumb, since each provider has its own tokenizer."""
    return -(-_sent_bytes(config, question) // _USUAL_BYTES_PER_TOKEN) + _USUAL_TEMPLATE_TOKENS


def cost_of(config: ModelConfig, input_tokens: int, output_tokens: int) -> float | None:
    """None when the model has no prices."""
    if config.input_price is None or config.output_price is None:
        return None
    return (input_tokens * config.input_price + output_tokens * config.output_price) / 1e6


def worst_case_cost(target: Target, question: Question) -> float:
    """The most that one answered call can cost if the server keeps to the cap; 0 if unpriced."""
    config = target.config
    return cost_of(config, most_input_tokens(config, question), config.max_tokens) or 0.0
