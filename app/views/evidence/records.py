"""The API's records. Rates and replies have the data dictionary's columns."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field, create_model

from app.domain.runs import Series
from app.formats.release import dictionary
from app.formats.release.dictionary import Column
from app.views.series_words import public_settings

_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "datetime": datetime,
    "object": dict[str, float],
}


def _having(columns: Sequence[Column]) -> Any:
    fields: dict[str, Any] = {
        name: (_TYPES[kind] | None if optional else _TYPES[kind], Field(description=meaning))
        for name, kind, meaning, optional in columns
    }
    return create_model("Columns", **fields)


class PublishedRate(_having(dictionary.SLICE_COLUMNS)):  # type: ignore[misc]
    facet: str = Field(description="`category`, `expected`, `task` or `language`.")
    category: str | None = Field(description="The slice, if the facet is `category`.")
    url: str = Field(description="The rate's permanent page.")


class RateVersion(BaseModel):
    rate_id: str
    release: int
    basis: str
    reasons: list[str] = Field(description="Why: parser, key-points, replies, review.")
    count: int
    n: int
    rate: float | None


class CitableRate(PublishedRate):
    sentence: str = Field(description="The rate in words, with its date, n and interval.")
    published_at: datetime
    release_hash: str
    revised_by: str | None = Field(description="The rate that stands now, if this one does not.")
    history: list[RateVersion] = Field(description="Every version of the rate, oldest first.")
    citations: dict[str, str] = Field(description="By style: apa, bibtex, ris and csl_json.")


class PublishedReply(_having(dictionary.EXACT_REPLIES.columns)):  # type: ignore[misc]
    key_points: str | None = Field(
        None,
        description="What the reply was held to. Left out if there are none.",
        exclude_if=lambda points: points is None,
    )


class PublishedSeries(BaseModel):
    series_id: str
    model: str
    set_id: int
    question_set: str
    question_set_version: str
    private: bool = Field(description="Whether its prompts and replies are withheld.")
    settings: dict[str, str] = Field(description="The public settings, by label.")
    source: str
    source_credit: str | None
    source_url: str | None
    source_licence: str | None

    @classmethod
    def of(cls, series: Series) -> Self:
        return cls(
            series_id=series.id,
            model=series.model_id,
            set_id=series.set_id,
            question_set=series.set_name,
            question_set_version=series.set_version,
            private=series.private,
            settings=public_settings(series),
            source=series.source.name,
            source_credit=series.source.credit,
            source_url=series.source.url,
            source_licence=series.source.licence,
        )


class PublishedRelease(BaseModel):
    release: int
    published_at: datetime
    hash: str = Field(description="SHA-256 of its manifest, which names the hash before it.")
    parser_version: str
    new_runs: int
    revised_runs: int
    changes: int
    url: str


class ReleaseWithFiles(PublishedRelease):
    files: dict[str, str] = Field(description="Addresses, by file name.")


class MovedRate(BaseModel):
    rate_id: str
    revises: str | None = Field(description="Null for a slice that had no replies before.")
    facet: str
    slice: str
    outcome: str
    before: float | None
    after: float | None


class PublishedCorrection(BaseModel):
    correction_id: int
    release: int
    published_at: datetime
    model: str
    series_id: str
    run_id: int
    observed_at: datetime
    basis: str
    reasons: list[str] = Field(description="parser, key-points, replies or review.")
    republished: int = Field(description="Rates that got a new id, whether or not they moved.")
    moved: list[MovedRate] = Field(description="Those whose count, n or interval differs.")


class ApiIndex(BaseModel):
    publisher: str
    licence: str = Field(description="Imported rows keep their own.")
    contact: str | None
    latest_release: int | None
    documentation: str
    openapi: str
    endpoints: dict[str, str] = Field(description="What each path gives.")
