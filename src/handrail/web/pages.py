"""Read requests and build responses: forms, HTML pages from templates, and errors."""

import inspect
import json
from collections import defaultdict
from typing import Any

import jinja2
from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from handrail.agent.display.calls import diff_caption, result_text
from handrail.agent.display.menus import always_allow_label
from handrail.agent.display.messages import status_message
from handrail.audit.render import cost_text
from handrail.errors import HandrailError
from handrail.text import count, printable
from handrail.web import filters
from handrail.web.site import get_site

MAX_FORM_BYTES = 2 * 1024 * 1024


def _escape_controls(value: object) -> object:
    """Escape the characters that could hide or reorder a command. Autoescape handles markup."""
    return value if isinstance(value, Markup) else printable(str(value))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("handrail.web"),
    autoescape=True,
    finalize=_escape_controls,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {  # every function that `filters` defines, and some shared ones
    **{name: each for name, each in vars(filters).items() if inspect.getmodule(each) is filters},
    **{each.__name__: each for each in (cost_text, diff_caption, result_text, status_message)},
    "always_allow_label": always_allow_label,
    "counted": count,
}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(render(template, request=request, site=get_site(request), **values), status)


def failure(request: Request, message: str, status: int) -> Response:
    """Return an error page, or JSON for a script. It reveals nothing about the project."""
    message = filters.for_the_page(message)
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(render("failure.html", message=message, status=status), status)
    return JSONResponse({"error": printable(message)}, status)


async def read_form(request: Request, limit: int = MAX_FORM_BYTES) -> defaultdict[str, str]:
    """Read a posted JSON object of strings. A missing field reads as empty."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HTTPException(413, f"That is over the limit of {limit >> 20} MiB.")
    try:
        fields = json.loads(body or b"{}")
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not all(isinstance(each, str) for each in fields.values()):
        raise HandrailError("The request must be a JSON object of strings.")
    return defaultdict(str, fields)


def query_int(text: str | None) -> int:
    """Parse a query parameter as a non-negative integer. Anything else counts as 0."""
    return int(text) if text and text.isdecimal() and len(text) < 13 else 0


def success(location: str | None = None) -> Response:
    """Acknowledge a form. The page then goes to `location`, if given, or reloads for ""."""
    return JSONResponse({} if location is None else {"location": location})
