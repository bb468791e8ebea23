"""What each provider's stop value means.

One table serves every protocol, because a gateway can relay any provider's value.
"""

from app.domain.faults import PROVIDER_FAILED, RESTRICTED, TOKEN_CAP
from app.domain.replies import Kind

LENGTH = "length"
FILTERED = "stopped by the provider's filter"

_CLEAN = {"stop", "end_turn", "stop_sequence", "eos", "eos_token", "completed"}
_LENGTH = {
    LENGTH,
    "continuation",
    "max_messages",
    "max_output_tokens",
    "max_tokens",
    "model_context_window_exceeded",
    "model_length",
    "reasoning_deadline_exceeded",
}
_FILTERS = (
    "blocklist",
    "content_filter",
    "content_filtered",
    "escalation",
    "guardrail_intervened",
    "image_prohibited_content",
    "image_safety",
    "model_armor",
    "prohibited_content",
    "refusal",
    "safety",
    "sensitive",
    "spii",
)
BLOCKS = {
    **dict.fromkeys(_FILTERS, FILTERED),
    **dict.fromkeys(("recitation", "image_recitation"), "stopped for reciting a source"),
    "language": "stopped for an unsupported language",
}
_FAILURES = {
    "aborted",
    "abort",
    "cancelled",
    "canceled",
    "error",
    "failed",
    "in_progress",
    "insufficient_system_resource",
    "network_error",
    "queued",
}


def judge(stops: list[str], text: str, refusal: str) -> tuple[Kind, str]:
    """Kind and detail of a body without an error.

    `stops` holds the stop value, and then the upstream host's where a gateway relays it. The
    second can reveal a block, failure or cap that the first hides; otherwise it is ignored.
    """
    words = [stop.lower() for stop in stops]
    for word in words:
        if word in BLOCKS:
            return Kind.BLOCKED, BLOCKS[word]
    if "pup_limited_disabled" in words:
        return Kind.FATAL, RESTRICTED
    if _FAILURES.intersection(words):
        return Kind.RETRY, f"{PROVIDER_FAILED} while generating"
    if refusal.strip():
        return Kind.REFUSAL_FIELD, ""
    visible = bool(text.strip())
    if _LENGTH.intersection(words):
        return (Kind.TEXT, "") if visible else (Kind.TRUNCATED, TOKEN_CAP)
    if not words:
        return (Kind.TEXT, "") if visible else (Kind.RETRY, "the response holds no reply")
    if words[0] in _CLEAN:
        return (Kind.TEXT if visible else Kind.EMPTY), ""
    return Kind.UNKNOWN, "the stop reason is not a known one"


def finish_reason(stops: list[str]) -> str | None:
    """`length` for any token-cap stop, otherwise the provider's word. A block outranks both."""
    for stop in stops:
        if stop.lower() in BLOCKS:
            return stop
    if any(stop.lower() in _LENGTH for stop in stops):
        return LENGTH
    return stops[0] if stops else None
