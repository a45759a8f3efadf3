"""The routes, and what a failure looks like."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from handrail.errors import HandrailError
from handrail.web import activity, configuration, log_view, mcp_servers, overview, setup
from handrail.web.chat import views as chat
from handrail.web.chat.chats import Chats
from handrail.web.pages import failure
from handrail.web.scanning import Scanner
from handrail.web.site import Site, site_of


def create_app(site: Site, chats: Chats, scanner: Scanner) -> Starlette:
    looking: list[BaseRoute] = [
        Route("/", _home),
        *configuration.ROUTES,
        *activity.ROUTES,
        *overview.ROUTES,
        *log_view.ROUTES,
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    acting = [*chat.ROUTES, *setup.ROUTES, *mcp_servers.ROUTES]
    app = Starlette(
        routes=looking if site.read_only else [*looking, *acting],
        exception_handlers=dict.fromkeys((HandrailError, OSError, HTTPException, 500), _failed),
    )
    app.state.site, app.state.chats, app.state.scanner = site, chats, scanner
    return app


async def _home(request: Request) -> Response:
    first = "/activity" if site_of(request).read_only else "/chat"
    return RedirectResponse(request.url.replace(path=first), 303)


async def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, HandrailError | OSError):
        return failure(request, str(error), 400)
    if not isinstance(error, HTTPException):
        return failure(request, "This is a fault in Handrail. Its terminal has the details.", 500)
    if error.status_code == 404:
        why = " This server was started with --read-only." * site_of(request).read_only
        return failure(request, f"There is nothing at {request.url.path}.{why}", 404)
    return failure(request, error.detail, error.status_code)
