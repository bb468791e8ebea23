"""What every protocol's file supplies: a request to send, and the content of a body."""

from dataclasses import dataclass, field
from typing import Protocol

from app.providers.fields import Json, label
from app.settings import Target


@dataclass(slots=True)
class Content:
    """What a body holds, before it is judged."""

    text: str = ""
    refusal: str = ""
    #: The stop value, then the upstream host's if a gateway relays it.
    stops: list[str] = field(default_factory=list)
    #: Errors found below the top level.
    errors: list[Json] = field(default_factory=list)
    #: The detail of a block that neither a stop value nor an error shows.
    block: str = ""
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class Wire(Protocol):
    """One protocol. `service` names the preset whose quirks apply."""

    def path(self, target: Target) -> str: ...
    def headers(self, target: Target, service: str | None, key: str) -> dict[str, str]: ...
    def request(self, target: Target, service: str | None, prompt: str) -> Json: ...
    def read(self, body: Json, service: str | None) -> Content: ...


def stops(*values: object) -> list[str]:
    return [name for value in values if (name := label(value))]


def stated(**fields: object) -> Json:
    """The fields that are set. Providers differ on a null, and all accept an absent field."""
    return {name: value for name, value in fields.items() if value is not None}


def bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}
