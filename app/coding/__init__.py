"""The parser: rules that read one reply and give it a code. No model, no I/O but the rulebook."""

from app.coding.drafting import Earlier, draft_key_points
from app.coding.key_points import Coverage, coverage_of
from app.coding.parser import (
    PARSER_VERSION,
    code_reply,
    code_text,
    is_weak_answer,
    reading_from_text,
)
from app.coding.rulebook import (
    LANGUAGES,
    RULEBOOK_HASH,
    THRESHOLDS,
    Example,
    Rule,
    accuracy,
    rules,
    sign_table,
)

__all__ = [
    "LANGUAGES",
    "PARSER_VERSION",
    "RULEBOOK_HASH",
    "THRESHOLDS",
    "Coverage",
    "Earlier",
    "Example",
    "Rule",
    "accuracy",
    "code_reply",
    "code_text",
    "coverage_of",
    "draft_key_points",
    "is_weak_answer",
    "reading_from_text",
    "rules",
    "sign_table",
]
