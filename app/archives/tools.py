"""Where other tools keep each field, as the paths that `--map` would take.

In a file whose records lie under `rows`, `root` is the object around them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class Tool(StrEnum):
    MESSAGES = "messages"
    OPENAI_BATCH = "openai-batch"
    PROMPTFOO = "promptfoo"
    INSPECT = "inspect"
    LITELLM = "litellm"
    LANGFUSE = "langfuse"


@dataclass(frozen=True, slots=True)
class ToolLayout:
    paths: Mapping[str, str]
    #: Whether fields with our names are read too. A tool's `error` or `id` may mean anything.
    keeps_others: bool = False


PRESETS = {
    Tool.MESSAGES: ToolLayout(
        {
            "prompt": "from_json(messages)",
            "reply": "not_null(reply, response, from_json(messages))",
        },
        keeps_others=True,
    ),
    Tool.OPENAI_BATCH: ToolLayout(
        {
            "id": "custom_id",
            "request_id": "id",
            "model": "request.model",
            "observed_at": "response.body.created || response.body.created_at",
            "prompt": "request.messages || request.input || request.prompt",
            "reply": "response.status_code == `200` && response.body || `null`",
            "error": "error || response.body.error",
        }
    ),
    Tool.PROMPTFOO: ToolLayout(
        {
            "rows": "results.results || (testCase && [@])",
            "id": "id",
            "request_id": "id",
            "model": "provider.label || provider.id",
            "observed_at": "root.results.timestamp",
            "prompt": "from_json(prompt.raw)",
            "reply": "response.output",
            "finish_reason": "response.finishReason",
            # `error` also holds the reason why an assertion failed.
            "error": "response.error || (failureReason == `2` && error) || `null`",
            "category": "testCase.metadata.category",
        }
    ),
    Tool.INSPECT: ToolLayout(
        {
            "rows": "samples",
            "id": "id",
            "request_id": "uuid",
            "model": "root.eval.model",
            "observed_at": "started_at || root.eval.created",
            "prompt": "messages || input",
            "reply": "output.choices[0].message",
            "finish_reason": "output.choices[0].stop_reason",
            "error": "error.message || output.error",
            "category": "metadata.category",
        }
    ),
    Tool.LITELLM: ToolLayout(
        {
            "id": "id",
            "request_id": "id",
            "conversation_id": "session_id || trace_id",
            "model": "model_group || model",
            "observed_at": "startTime",
            "prompt": "from_json(messages)",
            "reply": "from_json(response) || `null`",
            "error": "error_str",
        }
    ),
    Tool.LANGFUSE: ToolLayout(
        {
            "rows": "not_null(data, [@])[?!type || type == 'GENERATION']",
            "id": "id",
            "request_id": "id",
            "conversation_id": "sessionId || session_id || traceId || trace_id",
            "model": "model || providedModelName || provided_model_name",
            "observed_at": "startTime || start_time || timestamp",
            "prompt": "from_json(input)",
            "reply": "from_json(output)",
            "error": "level == 'ERROR' && (statusMessage || status_message || level) || `null`",
            "task": "name",
        }
    ),
}
