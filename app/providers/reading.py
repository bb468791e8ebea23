"""From a status, headers and bytes to a reading."""

from collections.abc import Mapping

from app.domain.replies import Kind, Reading
from app.providers.errors import ErrorReport
from app.providers.fields import Json, first, label, parse, table
from app.providers.model_limits import StatedLimit
from app.providers.protocols import anthropic, gemini, openai_chat, openai_responses
from app.providers.stops import LENGTH, finish_reason, judge
from app.providers.wire import Wire

WIRES: dict[str, Wire] = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
    # The local runtime answers in the shape of Chat Completions.
    "local": openai_chat,
}


def read_response(
    protocol: str, status: int, headers: Mapping[str, str], body: bytes, service: str | None = None
) -> Reading:
    """Read any response; no bytes make it raise. `service` names the preset whose quirks apply.

    The first match wins: a block at any status, a fault, the refusal field, then the text.
    """
    value = parse(body)
    document = first(value) if isinstance(value, list) else table(value)
    content = WIRES[protocol].read(document, service)
    kind, detail = judge(content.stops, content.text, content.refusal)
    text = content.refusal if kind is Kind.REFUSAL_FIELD else content.text
    stops, delay = content.stops, None

    succeeded = 200 <= status < 300
    errors: list[Json] = content.errors
    if not succeeded or document.get("error") or not (content.stops or text):
        errors = [document, *errors]
    if content.block:
        kind, detail = Kind.BLOCKED, content.block
    elif errors and kind is not Kind.BLOCKED:
        problem = ErrorReport(errors)
        if block := problem.block():
            kind, detail = Kind.BLOCKED, block
        elif problem.is_refusal():
            kind, detail = Kind.REFUSAL_FIELD, ""
        elif problem.reached_cap():
            kind, detail, stops = *judge([LENGTH], text, ""), [LENGTH]
        elif not succeeded or content.errors or document.get("error"):
            lowered = {name.lower(): header for name, header in headers.items()}
            should_retry = lowered.get("x-should-retry", "").lower()
            kind, detail = problem.fault(status, should_retry, service)
            delay = problem.delay(lowered)
        elif not document:
            detail = "the response is not a JSON object"
    return Reading(
        kind=kind,
        text="" if kind in (Kind.RETRY, Kind.FATAL) else text,
        finish_reason=finish_reason(stops),
        detail=detail,
        served_model=content.served_model,
        host=label(document.get("provider")) or _failing_host(document),
        fingerprint=label(document.get("system_fingerprint")),
        input_tokens=content.input_tokens,
        output_tokens=content.output_tokens,
        retry_after=delay,
    )


def read_limit(body: bytes, sent: int) -> StatedLimit | None:
    """The model's own limit, if this error says that the cap `sent` is above it."""
    value = parse(body)
    return ErrorReport([first(value) if isinstance(value, list) else table(value)]).limit(sent)


def _failing_host(document: Json) -> str | None:
    return label(table(table(document.get("error")).get("metadata")).get("provider_name"))
