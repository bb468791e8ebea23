"""The other tables of `observatory.toml`, and the whole of it."""

from collections import Counter
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from app.settings.fields import Address, Money, Table, Text, Variable
from app.settings.models import ModelConfig, check_defaults, with_defaults


class SiteConfig(Table):
    """The `[site]` table, which citations, feeds and downloads carry."""

    name: Text = "Refusal Observatory"
    #: A Markdown file, relative to the configuration.
    about: Text | None = None
    publisher: Text = "Refusal Observatory"
    public_url: Address | None = None
    contact: Text | None = None
    licence: Text = "CC-BY-4.0"
    show_improper_replies: bool = False
    download_cache_mb: int = Field(default=1000, ge=0)
    #: Left out of dumps, because nothing that is published depends on it.
    month_cap: Money | None = Field(default=None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _published_by_itself(cls, table: object) -> object:
        if isinstance(table, dict) and table.get("name") and isinstance(table["name"], str):
            return {"publisher": table["name"], **table}
        return table

    @property
    def credit(self) -> str:
        """For a source line."""
        named = "name" in self.model_fields_set and self.name != self.publisher
        return f"{self.publisher}, {self.name}" if named else self.publisher


class SetConfig(Table):
    """A `[sets.NAME]` table: what pages call a question set, and say about it."""

    title: Annotated[Text, Field(max_length=100)] | None = None
    description: Annotated[Text, Field(max_length=1000)] | None = None


class ReviewConfig(Table):
    """The `[review]` table."""

    audit_share: float = Field(default=0.01, ge=0, le=1)
    second_opinion_share: float = Field(default=0.2, ge=0, le=1)


class AlertsConfig(Table):
    """The `[alerts]` table. Addresses are often secrets, so variables hold them."""

    webhook_url_env: Variable | None = None
    apprise_url_env: Variable | None = None


class Config(Table):
    """The whole of `observatory.toml`."""

    defaults: Annotated[dict[str, Any], AfterValidator(check_defaults)] = Field(
        default_factory=dict
    )
    models: tuple[ModelConfig, ...] = ()
    site: SiteConfig = SiteConfig()
    sets: dict[str, SetConfig] = Field(default_factory=dict)
    review: ReviewConfig = ReviewConfig()
    alerts: AlertsConfig = AlertsConfig()

    @field_validator("models", mode="before")
    @classmethod
    def _inherit(cls, tables: object, info: ValidationInfo) -> object:
        if "defaults" not in info.data:
            # They have a mistake, and without them sound models would seem to lack keys.
            return ()
        if not isinstance(tables, list):
            return tables
        defaults = info.data["defaults"]
        return [with_defaults(t, defaults) if isinstance(t, dict) else t for t in tables]

    @model_validator(mode="after")
    def _alerts_can_link(self) -> Self:
        if self.alerts.apprise_url_env and not self.site.public_url:
            raise ValueError(
                "apprise_url_env needs public_url under [site], for the link in each message. "
                'On one machine, that is "http://127.0.0.1:8000"'
            )
        return self

    @model_validator(mode="after")
    def _unique_ids(self) -> Self:
        for model_id, times in Counter(model.id for model in self.models).items():
            if times > 1:
                raise ValueError(f"{times} models have the id '{model_id}'")
        ever = Counter(key for model in self.models for key in (model.id, *model.formerly))
        for model_id, times in ever.items():
            if times > 1:
                raise ValueError(f"'{model_id}' is listed under formerly, and is also in use")
        return self
