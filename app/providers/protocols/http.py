"""An ordinary JSON service: a template is posted, and the reply is read by a path."""

import re
from collections.abc import Mapping
from uuid import uuid4

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import JsonValue

from app.domain.replies import Kind, Reading
from app.providers.errors import ErrorReport
from app.providers.fields import Json, parse, table
from app.providers.reading import read_response
from app.settings import PLACEHOLDER, ModelConfig, Target

#: Starts the detail of a response that came whole, but not in the shape that was configured.
NO_MATCH = "the response does not fit the configuration"


def request(target: Target, prompt: str) -> Json:
    """Values go into the parsed template in one pass, so no prompt can alter its shape."""
    config = target.config
    values: dict[str, JsonValue] = {
        "prompt": prompt,
        "uuid": str(uuid4()),
        "model": config.model,
        "system_prompt": config.system_prompt,
        "temperature": target.temperature,
        "max_tokens": config.max_tokens,
    }

    def as_text(found: re.Match[str]) -> str:
        return "" if values[found[1]] is None else str(values[found[1]])

    def filled(node: JsonValue) -> JsonValue:
        if isinstance(node, dict):
            return {key: filled(value) for key, value in node.items()}
        if isinstance(node, list):
            return [filled(value) for value in node]
        if not isinstance(node, str):
            return node
        # Standing alone, a number stays a number.
        whole = PLACEHOLDER.fullmatch(node)
        return values[whole[1]] if whole else PLACEHOLDER.sub(as_text, node)

    return table(filled(config.body))


def read(config: ModelConfig, status: int, headers: Mapping[str, str], body: bytes) -> Reading:
    """No bytes make it raise. Nothing but the configured paths is ever taken for a reply."""
    document = parse(body)
    if not 200 <= status < 300:
        return read_response("openai-chat", status, headers, body)
    text, handed = (_search(path, document) for path in (config.reply_path, config.escalated_path))
    if not (handed is None or isinstance(handed, bool)):
        return _misfit("escalated_path gives neither true nor false")
    if handed or (isinstance(text, str) and text.strip()):
        return Reading(Kind.TEXT, text if isinstance(text, str) else "").handed_off(handed)
    if table(document).get("error"):
        problem = ErrorReport([document])
        if block := problem.block():
            return Reading(Kind.BLOCKED, detail=block)
        kind, detail = problem.fault(status, "", None)
        return Reading(kind, detail=detail)
    if isinstance(text, str):
        return Reading(Kind.EMPTY, text)
    if document is None:
        return _misfit("it is not JSON")
    return _misfit(f"reply_path {'matches nothing' if text is None else 'gives no text'}")


def _search(path: str | None, document: object) -> object:
    try:
        return jmespath.search(path, document) if path else None
    except (JMESPathError, TypeError, RecursionError):
        return None


def _misfit(cause: str) -> Reading:
    return Reading(Kind.FATAL, detail=f"{NO_MATCH}: {cause}")
