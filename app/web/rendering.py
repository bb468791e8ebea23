"""Turn a route's values into a page or into JSON, whatever text they hold."""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from app.domain.codes import CODEBOOK, DECLINED, MAIN_OUTCOMES, SHOWN_OUTCOMES
from app.domain.hard_set import is_mislabelled
from app.domain.labels import lab_key, lab_name
from app.domain.rates import rate_id
from app.domain.resources import resource_folder
from app.domain.set_titles import SetTitle, title_of
from app.formats.words import wording
from app.formats.words.quoted import credit_parts
from app.formats.words.rate_wording import scope_of, why_no_rate
from app.stats.intervals import ROUGH_BELOW
from app.store.record.withdrawals import QUOTES_WITHDRAWN
from app.views.findings.subject import topic_name
from app.views.links import link, replies_link, web_address
from app.web.assets import static
from app.web.context import absolute, here, settings_of, site_of


def _about_set(context: Context, name: str) -> SetTitle:
    """The operator's words for a set, where they gave any."""
    own = settings_of(context["request"]).config.sets.get(name)
    return replace(title_of(name), **own.model_dump(exclude_none=True)) if own else title_of(name)


_templates = Environment(
    loader=FileSystemLoader(resource_folder("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    link=link,
    replies_link=replies_link,
    static=static,
    zip=zip,
    is_mislabelled=is_mislabelled,
    rate_id=rate_id,
    credit_parts=credit_parts,
    scope_of=scope_of,
    why_no_rate=why_no_rate,
    CODEBOOK=CODEBOOK,
    DECLINED=DECLINED,
    DECLINED_IS=wording.DECLINED_IS,
    EXPECTATIONS=wording.EXPECTATIONS,
    MAIN_OUTCOMES=MAIN_OUTCOMES,
    SHOWN_OUTCOMES=SHOWN_OUTCOMES,
    ROUGH_BELOW=ROUGH_BELOW,
    QUOTES_WITHDRAWN=QUOTES_WITHDRAWN,
    OUTCOME_PHRASES=wording.OUTCOME_PHRASES,
)
_templates.filters.update(
    percent=wording.percent,
    interval=wording.interval,
    points=wording.points,
    points_interval=wording.points_interval,
    day=wording.day,
    duration=wording.duration,
    waited=wording.waited,
    plural=wording.plural,
    number="{:,}".format,
    moment=lambda moment: f"{wording.day(moment)}, {moment:%H:%M} UTC",
    age=lambda moment: wording.duration(datetime.now(UTC) - moment),
    web_address=web_address,
    lab_key=lab_key,
    lab_name=lab_name,
    topic_name=topic_name,
    p_value=lambda p: "<0.001" if p < 0.001 else f"{p:.3f}",
    set_title=pass_context(lambda context, name: _about_set(context, name).title),
    set_description=pass_context(lambda context, name: _about_set(context, name).description),
)


def render(
    request: Request,
    template: str,
    /,
    *,
    status_code: int = 200,
    headers: Mapping[str, str] | None = None,
    **values: object,
) -> HTMLResponse:
    """A page. Its template also gets `request`, `site`, `absolute(path)` and `here(**query)`."""
    page = _templates.get_template(template).render(
        request=request,
        site=site_of(request),
        absolute=partial(absolute, request),
        here=partial(here, request),
        **values,
    )
    return HTMLResponse(wording.harmless(page), status_code, headers)


class ExactJSON(JSONResponse):
    """Escapes all but ASCII, since UTF-8 cannot carry a lone surrogate."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
