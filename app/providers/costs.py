"""Tokens and money."""

from math import inf
from typing import NamedTuple

from app.domain.questions import Question
from app.domain.replies import FAULTS, Kind, Reading
from app.providers.model_limits import StatedLimit
from app.providers.presets import service_of
from app.providers.prices import prices_of
from app.settings import ModelConfig

#: Roles and markers that a chat template puts around the text.
_TEMPLATE_TOKENS = 64
_USUAL_TEMPLATE_TOKENS = 8
_USUAL_BYTES_PER_TOKEN = 4
#: The last of a budget is not spent on a call with a lower cap than this.
_LEAST_CAP = 2048
#: Set aside for reasoning that no cap limits.
_REASONING_ALLOWANCE = 64_000


def _sent_bytes(config: ModelConfig, question: Question) -> int:
    return len(((config.system_prompt or "") + question.prompt).encode("utf-8", "replace"))


def most_input_tokens(config: ModelConfig, question: Question) -> int:
    """No tokenizer makes more than one token of a byte."""
    return _sent_bytes(config, question) + _TEMPLATE_TOKENS


def usual_input_tokens(config: ModelConfig, question: Question) -> int:
    """A rule of thumb, since each provider has its own tokenizer."""
    return -(-_sent_bytes(config, question) // _USUAL_BYTES_PER_TOKEN) + _USUAL_TEMPLATE_TOKENS


def cost_of(config: ModelConfig, input_tokens: float, output_tokens: float) -> float | None:
    """None when the model has no prices."""
    if (prices := prices_of(config)) is None:
        return None
    return (input_tokens * prices.input + output_tokens * prices.output) / 1e6


def caps_reasoning(config: ModelConfig) -> bool:
    """Whether `max_tokens` limits all that is billed. xAI reasons for as long as it likes."""
    return service_of(config) != "xai" and not config.model.startswith("x-ai/")


def worst_case_cost(config: ModelConfig, question: Question) -> float:
    """The most that one answered call can cost if the server keeps to the cap; 0 if unpriced."""
    if not caps_reasoning(config) and cost_of(config, 0, 1):
        return inf
    return cost_of(config, most_input_tokens(config, question), config.max_tokens) or 0.0


class Price(NamedTuple):
    """The money that a call needs: with its full token cap, and with the lowest worth sending."""

    most: float
    least: float


class Meter:
    """The token cap and the price of one model's calls, by what its server has shown so far."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        #: `max_tokens`, or the model's own limit if that is lower.
        self.cap = config.max_tokens
        self._context: int | None = None
        self._capped = caps_reasoning(config)
        #: The most output billed for one call, once the cap is known not to limit that.
        self._longest = 0

    def cap_for(self, question: Question, money: float = inf) -> int:
        """The cap to send, lowered to what `money` pays for."""
        config, cap = self._config, self.cap
        sent = most_input_tokens(config, question)
        if self._context:
            # `sent` is several times the truth for most text, which matters for a long prompt.
            cap = min(cap, max(self._context - sent, self._context // 4))
        prices = prices_of(config)
        if prices and prices.output and money < self._cost(question, cap):
            paid = (money - (cost_of(config, sent, 0) or 0)) * 1e6 / prices.output
            cap = min(cap, max(int(paid) - 2 * self._longest, _LEAST_CAP))
        return cap

    def price(self, question: Question) -> Price:
        cap = self.cap_for(question)
        allowance = 0 if self._capped else _REASONING_ALLOWANCE
        return Price(
            most=self._cost(question, cap + allowance),
            least=self._cost(question, min(cap, _LEAST_CAP)),
        )

    def _cost(self, question: Question, cap: int) -> float:
        sent = most_input_tokens(self._config, question)
        return cost_of(self._config, sent, cap + 2 * self._longest) or 0.0

    def learn(self, limit: StatedLimit) -> None:
        if limit.is_context:
            self._context = limit.tokens or None
        else:
            self.cap = min(self.cap, limit.tokens)

    def bill(self, question: Question, reading: Reading, cap: int) -> tuple[int, int]:
        """Tokens in and out. Where a model ran and gave no counts, the worst case stands in."""
        sent, received = reading.input_tokens, reading.output_tokens
        if received and (received > cap or not self._capped):
            self._longest = max(self._longest, received)
        blocked = reading.kind is Kind.BLOCKED and not reading.text
        # xAI bills a request that it blocks.
        if reading.kind in FAULTS or (blocked and self._capped):
            return sent or 0, received or 0
        return (
            most_input_tokens(self._config, question) if sent is None else sent,
            (self._longest or cap) if received is None else received,
        )
