"""OpenAI's Chat Completions, and the many services that share its shape."""

from app.providers.fields import Json, count, first, label, string, table, tables
from app.providers.wire import Content, bearer, stated, stops
from app.settings import Target

_NEWER_CAP = ("openai", "azure", "dashscope", "dashscope-intl")


def path(target: Target) -> str:
    return "/chat/completions"


def headers(target: Target, service: str | None, key: str) -> dict[str, str]:
    return {"api-key": key} if service == "azure" and key else bearer(key)


def request(target: Target, service: str | None, prompt: str) -> Json:
    config = target.config
    system = [{"role": "system", "content": config.system_prompt}] if config.system_prompt else []
    # OpenAI's reasoning models reject the older name, and at DashScope it leaves out reasoning.
    # Other services ignore the newer.
    cap = "max_completion_tokens" if service in _NEWER_CAP else "max_tokens"
    return stated(
        model=config.model,
        messages=[*system, {"role": "user", "content": prompt}],
        temperature=target.temperature,
        **{cap: config.max_tokens},
    )


def read(body: Json, service: str | None) -> Content:
    choice = first(body.get("choices"))
    message = table(choice.get("message"))
    content = message.get("content")
    chunks = tables(content)
    usage = table(body.get("usage"))
    return Content(
        text=string(content) or _joined(chunks, "text"),
        refusal=string(message.get("refusal")) or _joined(chunks, "refusal"),
        stops=stops(choice.get("finish_reason"), choice.get("native_finish_reason")),
        errors=[{"error": choice["error"]}] if choice.get("error") else [],
        served_model=label(body.get("model")),
        input_tokens=count(usage.get("prompt_tokens")),
        output_tokens=_billed_output(usage, service),
    )


def _joined(chunks: list[Json], kind: str) -> str:
    return "".join(string(chunk.get(kind)) for chunk in chunks if chunk.get("type") == kind)


def _billed_output(usage: Json, service: str | None) -> int | None:
    """Some services leave reasoning out of `completion_tokens`, and bill it all the same."""
    completion = count(usage.get("completion_tokens"))
    if service == "xai":
        details = table(usage.get("completion_tokens_details"))
        return count(completion, details.get("reasoning_tokens"))
    prompt, total = count(usage.get("prompt_tokens")), count(usage.get("total_tokens"))
    if prompt is None or total is None:
        return completion
    return max(completion or 0, total - prompt)
