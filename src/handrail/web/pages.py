"""Templates, in which every value is text unless it was made as markup."""

from typing import Any

import jinja2
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from handrail.agent.display.messages import caption, remark, result_text
from handrail.text import count, printable
from handrail.web import formats
from handrail.web.markdown import markdown
from handrail.web.site import site_of


def _visible(value: object) -> object:
    """Escaping stops markup; this stops the characters that hide or reorder a command."""
    return value if isinstance(value, Markup) else printable(str(value))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("handrail.web"),
    autoescape=True,
    finalize=_visible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "brief": formats.brief,
    "caption": caption,
    "cost": formats.cost,
    "counted": count,
    "diff_lines": formats.diff_lines,
    "dollars": formats.dollars,
    "excerpt": formats.excerpt,
    "folder": formats.folder,
    "markdown": markdown,
    "place": formats.place,
    "remark": remark,
    "result_text": result_text,
    "shortened": formats.shortened,
    "ticks": formats.ticks,
    "when": formats.when,
}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(render(template, request=request, site=site_of(request), **values), status)


def failure(request: Request, message: str, status: int) -> Response:
    """A page for a person, and JSON for a script. It tells nothing of the project."""
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(render("failure.html", message=message, status=status), status)
    return JSONResponse({"error": printable(message)}, status)
