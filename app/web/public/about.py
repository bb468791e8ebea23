"""Whose site this is."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from markdown_it import MarkdownIt
from markupsafe import Markup

from app.web.rendering import render

router = APIRouter(include_in_schema=False)

# HTML stays text. Pages load nothing from other sites, so an image becomes a link.
_markdown = MarkdownIt("js-default").disable("image")


@router.get("/about")
def about_page(request: Request) -> HTMLResponse:
    written = _markdown.render(request.app.state.about)
    return render(request, "about.html", written=Markup(written))
