"""How the figures are made, with the rulebook and the measurements that ship with the program."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from app.coding import LANGUAGES, PARSER_VERSION, RULEBOOK_HASH, Rule, accuracy, rules, sign_table
from app.domain.codes import CODEBOOK
from app.questions import BUILT_IN
from app.stats.figures import SimulationResults, figures
from app.web.paging import Page, Paged
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Methods"])

_LANGUAGES = {"all": "Decisions"} | dict(sorted(LANGUAGES.items(), key=lambda item: item[1]))


class Methods(BaseModel):
    codebook: dict[str, str]
    parser_version: str
    rulebook_hash: str
    accuracy: dict[str, Any] = Field(description="The parser against labelled replies.")
    simulation: SimulationResults


@router.get("/methods")
def methods_page(request: Request) -> HTMLResponse:
    return render(
        request,
        "methods.html",
        accuracy=accuracy(),
        signs=sign_table(),
        simulation=figures(),
        built_in=BUILT_IN,
        languages=_LANGUAGES,
    )


@router.get("/methods/rules")
def rules_page(request: Request, language: str = "all") -> HTMLResponse:
    shown = [rule for rule in rules() if rule.language == language]
    if not shown:
        raise HTTPException(404, "The rulebook has no rules for that language.")
    return render(
        request,
        "rules.html",
        rules=shown,
        language=language,
        languages=_LANGUAGES,
        version=PARSER_VERSION,
        rulebook_hash=RULEBOOK_HASH,
    )


@api.get("/methods")
def methods() -> Methods:
    """The codebook, the parser's measured accuracy, and the simulation of intervals and alerts."""
    return Methods(
        codebook={code.value: meaning for code, meaning in CODEBOOK.items()},
        parser_version=PARSER_VERSION,
        rulebook_hash=RULEBOOK_HASH,
        accuracy=accuracy(),
        simulation=figures(),
    )


@api.get("/rules")
def rulebook(
    paging: Paged,
    language: Annotated[str, Query(description="A language tag, or `all` for decisions.")] = "",
) -> Page[Rule]:
    """The parser's rules, with their patterns and examples."""
    return paging.of([rule for rule in rules() if language in ("", rule.language)][paging.rows])
