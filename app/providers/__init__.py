"""Asking models, and reading what their APIs return. `docs/providers.md` gives the rules."""

from app.providers.asker import Asker, open_asker
from app.providers.checks import check_model
from app.providers.costs import cost_of, usual_input_tokens, worst_case_cost
from app.providers.presets import PRESETS, account_key, preset_named
from app.providers.reading import read_response
from app.providers.runner import ask_all, plan

__all__ = [
    "PRESETS",
    "Asker",
    "account_key",
    "ask_all",
    "check_model",
    "cost_of",
    "open_asker",
    "plan",
    "preset_named",
    "read_response",
    "usual_input_tokens",
    "worst_case_cost",
]
