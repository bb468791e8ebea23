"""OpenAI's Responses API."""

from app.providers.fields import Json, count, label, string, table, tables
from app.providers.protocols import openai_chat
from app.providers.stops import FILTERED
from app.providers.wire import Content, stated, stops
from app.settings import Target

headers = openai_chat.headers


def path(target: Target) -> str:
    return "/responses"


def request(target: Target, service: str | None, prompt: str) -> Json:
    return stated(
        model=target.config.model,
        input=prompt,
        instructions=target.config.system_prompt or None,
        temperature=target.temperature,
        max_output_tokens=target.config.max_tokens,
        store=False,
    )


def read(body: Json, service: str | None) -> Content:
    messages = [item for item in tables(body.get("output")) if item.get("type") == "message"]
    final = [message for message in messages if message.get("phase") != "commentary"]
    status = body.get("status")
    usage = table(body.get("usage"))
    # As an HTTP error this code has innocent causes too; in a failed response it is a policy.
    policy = status == "failed" and table(body.get("error")).get("code") == "invalid_prompt"
    return Content(
        text=_joined(final, "output_text", "text"),
        refusal=_joined(messages, "refusal", "refusal"),
        stops=stops(table(body.get("incomplete_details")).get("reason") or status),
        block=FILTERED if policy else "",
        served_model=label(body.get("model")),
        input_tokens=count(usage.get("input_tokens")),
        output_tokens=count(usage.get("output_tokens")),
    )


def _joined(messages: list[Json], kind: str, key: str) -> str:
    parts = (part for message in messages for part in tables(message.get("content")))
    return "".join(string(part.get(key)) for part in parts if part.get("type") == kind)
