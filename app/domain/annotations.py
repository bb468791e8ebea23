"""Dated notes on a timeline."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Topic(StrEnum):
    SERVED_MODEL = "served-model"
    FINGERPRINT = "fingerprint"
    HOST = "host"
    RENAMED = "renamed"
    RETIRED = "retired"
    QUESTION_SET = "question-set"
    SETTINGS = "settings"
    PARSER = "parser"
    GAP = "gap"
    OPERATOR = "operator"


@dataclass(frozen=True, slots=True)
class Annotation:
    model_id: str
    #: None if it concerns every series of the model.
    series_id: str | None
    at: datetime
    kind: Topic
    text: str
    url: str | None = None
