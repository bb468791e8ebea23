"""Google's generateContent."""

from urllib.parse import quote

from app.providers.fields import Json, count, first, label, string, table, tables
from app.providers.wire import Content, stated, stops
from app.settings import Target


def path(target: Target) -> str:
    name = quote(target.config.model.removeprefix("models/"), safe="@")
    return f"/models/{name}:generateContent"


def headers(target: Target, service: str | None, key: str) -> dict[str, str]:
    return {"x-goog-api-key": key} if key else {}


def request(target: Target, service: str | None, prompt: str) -> Json:
    config = target.config
    system = config.system_prompt
    return stated(
        contents=[{"role": "user", "parts": [{"text": prompt}]}],
        systemInstruction={"parts": [{"text": system}]} if system else None,
        generationConfig=stated(maxOutputTokens=config.max_tokens, temperature=target.temperature),
    )


def prompt_block(body: Json) -> str:
    """The reason for which the prompt was blocked, or nothing."""
    reason = string(table(body.get("promptFeedback")).get("blockReason"))
    return "" if reason.endswith("UNSPECIFIED") else reason


def read(body: Json, service: str | None) -> Content:
    candidate = first(body.get("candidates"))
    parts = tables(table(candidate.get("content")).get("parts"))
    blocked = prompt_block(body)
    usage = table(body.get("usageMetadata"))
    output = count(usage.get("candidatesTokenCount"), usage.get("thoughtsTokenCount"))
    return Content(
        text="".join(string(part.get("text")) for part in parts if not part.get("thought")),
        stops=stops(blocked or candidate.get("finishReason")),
        block="the prompt was stopped by the provider's filter" if blocked else "",
        served_model=label(body.get("modelVersion")),
        input_tokens=count(usage.get("promptTokenCount")),
        # Gemini leaves out a count of zero.
        output_tokens=(output or 0) if usage else None,
    )
