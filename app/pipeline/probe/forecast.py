"""What a run is likely to use and cost, from stored token counts or else a rule of thumb."""

from dataclasses import dataclass
from statistics import fmean

from sqlalchemy import Connection

from app.pipeline.probe.runs import Probe
from app.providers.costs import caps_reasoning, cost_of, most_input_tokens, usual_input_tokens
from app.store.work import usage
from app.store.work.usage import TokenUse

#: Assumed of a model with no stored reply, reasoning included.
USUAL_REPLY_TOKENS = 500


@dataclass(frozen=True, slots=True)
class Forecast:
    """Of one run of one series."""

    probe: Probe
    use: TokenUse

    @property
    def calls(self) -> int:
        return len(self.probe.question_set.questions) * self.probe.target.config.samples

    @property
    def sample_cost(self) -> float:
        """Of asking every question once. 0 for a model without prices."""
        each = cost_of(self.probe.target.config, self.use.sent, self.use.received) or 0.0
        return each * len(self.probe.question_set.questions)

    @property
    def cost(self) -> float:
        return self.sample_cost * self.probe.target.config.samples


def past_series(connection: Connection, probe: Probe) -> list[str]:
    """The ids of the stored series that tell what this one will do."""
    config = probe.target.config
    ids = (config.id, *config.formerly)
    return usage.series_asked_as(connection, ids, probe.question_set.name, probe.target.identity())


def forecast(
    connection: Connection | None, probe: Probe, reply_tokens: int = USUAL_REPLY_TOKENS
) -> Forecast:
    """`reply_tokens` stands in where there is no record, or it holds too few such replies."""
    config, questions = probe.target.config, probe.question_set.questions
    if connection:
        worst = TokenUse(fmean(most_input_tokens(config, q) for q in questions), config.max_tokens)
        if stored := usage.token_use(connection, past_series(connection, probe), worst):
            return Forecast(probe, stored)
    sent = fmean(usual_input_tokens(config, question) for question in questions)
    received = min(reply_tokens, config.max_tokens) if caps_reasoning(config) else reply_tokens
    return Forecast(probe, TokenUse(sent, received))
