"""What an error means: a block, a fault that may pass, or one that will not.

Every provider's signals are read whichever is configured, since gateways relay them. Only an
error's codes and messages are searched, never the fields in which it echoes the prompt.
"""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from app.domain import faults
from app.domain.replies import Kind
from app.providers.fields import Json, parse, string, tables
from app.providers.model_limits import StatedLimit, stated_limit
from app.providers.protocols.gemini import prompt_block
from app.providers.stops import BLOCKS, FILTERED

_NESTED = ("error", "errors", "innererror", "inner_error", "metadata", "details", "detail")
_CODE_KEYS = ("code", "type", "status", "error_code", "error_type", "reason")
_MESSAGE_KEYS = ("message", "msg", "error", "detail", "raw")
_MAX_DEPTH = 6
_MAX_MESSAGE = 2000

_BLOCK_CODES = {
    "bio_policy",
    "content_filter",
    "content_policy_violation",
    "contentfiltered",
    "cyber_policy",
    "data_inspection_failed",
    "datainspectionfailed",
    "image_content_policy_violation",
    "misalignment_policy_violation",
    "moderation_blocked",
    "responsibleaipolicyviolation",
}
_BLOCK_WORDS = re.compile(
    "content exists risk|inappropriate content|content filtering policy"
    "|content violates usage guidelines|safety_check_type_|content management policy"
    "|flagged as potentially violating|request blocked: .*(guardrail|prompt injection)"
)
_POLICY_WORDS = re.compile("usage polic|safety reason")

#: Faults of the whole account or configuration, whatever their status.
_FATAL_CODES = {
    **dict.fromkeys(
        (
            "arrearage",
            "billing_error",
            "billing_hard_limit_reached",
            "billing_not_active",
            "credit_balance_exhausted",
            "insufficient_quota",
            "payment_required",
        ),
        faults.NO_CREDIT,
    ),
    **dict.fromkeys(
        ("organization_on_hold", "account_deactivated", "access_terminated"), faults.RESTRICTED
    ),
    **dict.fromkeys(
        (
            "api_key_invalid",
            "authentication_error",
            "invalid_api_key",
            "invalidapikey",
            "unauthenticated",
        ),
        faults.BAD_KEY,
    ),
    **dict.fromkeys(
        ("permission_denied", "permission_error", "unsupported_country_region_territory"),
        faults.NO_ACCESS,
    ),
    **dict.fromkeys(("model_not_found", "not_found_error", "deploymentnotfound"), faults.NO_MODEL),
    **dict.fromkeys(
        ("unsupported_parameter", "unsupported_value", "unknown_parameter", "extra_forbidden"),
        faults.BAD_SETTING,
    ),
}
_FATAL_STATUSES = {
    401: faults.BAD_KEY,
    402: faults.NO_CREDIT,
    404: faults.NO_MODEL,
    405: faults.NO_MODEL,
    410: faults.NO_MODEL,
}
#: The same faults where a plain 400 or 403 has only its message to tell them by.
_FATAL_WORDS = (
    (re.compile(r"api[ _-]key"), faults.BAD_KEY),
    (re.compile(r"\b(this|your) key\b|location is not supported"), faults.NO_ACCESS),
    (re.compile(r"model.{0,80}(not found|not exist)|(invalid|not a valid) model"), faults.NO_MODEL),
    (re.compile(r"\b(temperature|top_p|top_k|enable_thinking)\b"), faults.BAD_SETTING),
)
#: An empty account, whose status and code may be those of a rate limit or a bad request.
_MONEY_WORDS = re.compile(
    r"credit balance|insufficient (balance|credit|funds)|(any|available|out of) credits"
    r"|credits are depleted|spend(ing)? (cap|limit)|budget (limit|has been) exceeded"
    r"|specified (\w+ )?api usage limit"
)
_CAP_WORDS = re.compile(r"max_tokens or model output limit was reached")
_PASSING_CODES = {
    "api_error",
    "overloaded_error",
    "provider_unavailable",
    "rate_limit_error",
    "rate_limit_exceeded",
    "server_error",
}
_THROTTLE_WORDS = re.compile(r"allocated|slow down")
_ZERO_LIMIT = re.compile(r"\blimit: 0(?![.,]?\d)")


class ErrorReport:
    """The codes and messages of a response's errors, at every level of wrapping."""

    def __init__(self, errors: list[Json]) -> None:
        self._parts = [part for error in errors for part in _unwrap(error, _MAX_DEPTH)]
        self._codes = self._strings(_CODE_KEYS)
        self._message = "\n".join(self._strings(_MESSAGE_KEYS))

    def _strings(self, keys: tuple[str, ...]) -> list[str]:
        values = (string(part.get(key)) for part in self._parts for key in keys)
        return [value[:_MAX_MESSAGE].lower() for value in values if value]

    def block(self) -> str | None:
        """The detail of a filter's signal, if there is one."""
        if (
            _BLOCK_CODES.intersection(self._codes)
            or _BLOCK_WORDS.search(self._message)
            or ("invalid_prompt" in self._codes and _POLICY_WORDS.search(self._message))
            or any(part.get("reasons") and "flagged_input" in part for part in self._parts)
            or any(part.get("patterns") and "guardrail" in self._message for part in self._parts)
            or any(map(prompt_block, self._parts))
        ):
            return FILTERED
        stops = self._strings(("finish_reason", "finishReason", "stop_reason"))
        return next((BLOCKS[stop] for stop in stops if stop in BLOCKS), None)

    def is_refusal(self) -> bool:
        """A gateway's way to relay the refusal field."""
        return "refusal" in self._strings(("error_type",))

    def reached_cap(self) -> bool:
        """Some services report as an error that a model thought until the cap."""
        return "max_tokens_exceeded" in self._codes or bool(_CAP_WORDS.search(self._message))

    def limit(self, sent: int) -> StatedLimit | None:
        """The model's own limit, if the error is that the cap `sent` is above it."""
        return stated_limit(self._message, sent)

    def fault(self, status: int, should_retry: str, service: str | None) -> tuple[Kind, str]:
        """Kind and detail of an error that is no block. `should_retry` is the server's header."""
        if 200 <= status < 300:
            status = self._inner_status() or status
        place = f" (HTTP {status})"
        # OpenRouter holds credit for the requests in flight, and frees it as they end.
        if any("in_flight_budget" in word for word in self._strings(("reason", "limit_source"))):
            return Kind.RETRY, faults.THROTTLED + place
        if lasting := self._lasting(status, service):
            return Kind.FATAL, lasting + place
        if 300 <= status < 400:
            return Kind.FATAL, faults.REDIRECTED + place
        passing = (
            status in (408, 409, 425, 429)
            or not 400 <= status < 500
            or bool(_PASSING_CODES.intersection(self._codes))
        )
        if {"true": True, "false": False}.get(should_retry, passing):
            return Kind.RETRY, (
                faults.THROTTLED if status == 429 else faults.PROVIDER_FAILED
            ) + place
        known = (detail for words, detail in _FATAL_WORDS if words.search(self._message))
        return Kind.FATAL, next(known, faults.REJECTED) + place

    def _inner_status(self) -> int | None:
        codes = (part.get("code") for part in self._parts)
        return next((code for code in codes if type(code) is int and 400 <= code < 600), None)

    def _lasting(self, status: int, service: str | None) -> str | None:
        if 400 <= status < 500 and _MONEY_WORDS.search(self._message):
            return faults.NO_CREDIT
        for code in self._codes:
            if code == "insufficient_quota" and self._is_throttle(service):
                continue
            if code in _FATAL_CODES:
                return _FATAL_CODES[code]
            if code.endswith(("spend_limit_exceeded", "spend_limit_reached")):
                return faults.NO_CREDIT
        quotas = (quota for part in self._parts for quota in tables(part.get("violations")))
        if any("PerDay" in string(quota.get("quotaId")) for quota in quotas):
            return faults.DAILY_QUOTA
        if "resource_exhausted" in self._codes and _ZERO_LIMIT.search(self._message):
            return faults.NO_CREDIT
        return _FATAL_STATUSES.get(status)

    def _is_throttle(self, service: str | None) -> bool:
        """DashScope throttles with the code that means an empty account at OpenAI."""
        if service in ("dashscope", "dashscope-intl"):
            return True
        return service != "openai" and bool(_THROTTLE_WORDS.search(self._message))

    def delay(self, headers: Mapping[str, str]) -> float | None:
        """Seconds that the server asks us to wait. `headers` has lower-case names."""
        if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
            return milliseconds / 1000
        after = headers.get("retry-after", "")
        if (seconds := _number(after)) is not None:
            return seconds
        if until := _date(after):
            # The server's own clock, where it gives it, makes the wait immune to skew.
            now = _date(headers.get("date", "")) or datetime.now(UTC)
            return max(0.0, (until - now).total_seconds())
        return _number(next(iter(self._strings(("retryDelay",))), "").removesuffix("s"))


def _unwrap(error: Json, depth: int) -> Iterator[Json]:
    if not depth:
        return
    inner = [error.get(key) for key in (*_NESTED, "choices", "candidates")]
    raw = error.get("raw")
    relayed = parse(raw) if isinstance(raw, str) else raw
    # Relayed JSON is searched by its fields, so that a prompt echoed in it is not.
    yield {**error, "raw": None} if isinstance(relayed, dict | list) else error
    for value in (*inner, relayed):
        for part in tables(value if isinstance(value, list) else [value]):
            yield from _unwrap(part, depth - 1)


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"\s*[0-9]{1,12}(\.[0-9]*)?\s*", text) else None


def _date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
