"""The log, as Activity and Overview read it."""

import sqlite3
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from handrail.audit.index import Scope, open_index, repositories
from handrail.audit.times import parse_time
from handrail.errors import HandrailError
from handrail.record.reading import retained
from handrail.web.pages import page
from handrail.web.site import site_of

View = Callable[[Request, sqlite3.Connection], dict[str, Any]]


class _Behind(Exception):
    """The index has taken in one batch of a long log, and there is more."""


def log_page(path: str, template: str, view: View) -> Route:
    """A page that keeps up with the log. One whose filters are wrong says so beneath them."""

    def respond(request: Request) -> Response:
        log = site_of(request).log
        stamp = log_stamp(log)  # first, so that what arrives meanwhile is fetched again
        try:
            with open_index(log, _yield_to_page) as db:
                values = {**view(request, db), "repositories": repositories(db)}
        except _Behind:
            return page(request, "indexing.html")
        except HandrailError as error:
            return page(request, template, 400, stamp=stamp, repositories=[], problem=str(error))
        return page(request, template, stamp=stamp, problem="", **values)

    return Route(path, respond)


def log_stamp(log: str) -> str:
    return " ".join(map(str, retained(log).values()))


def scope_of(query: QueryParams) -> Scope:
    since, until = (query.get(name, "").strip() for name in ("since", "until"))
    return Scope(
        repository=query.get("repository"),
        harness=query.get("harness"),
        model=query.get("model"),
        since=parse_time(since) if since else None,
        until=parse_time(until) if until else None,
    )


def activity_link(query: QueryParams, **changes: object) -> str:
    """Activity, with the present filters but for `changes`."""
    wanted = {name: value for name, value in {**query, **changes}.items() if name != "token"}
    return f"/activity?{urlencode({name: value for name, value in wanted.items() if value})}"


def _yield_to_page(_indexed: int) -> None:
    raise _Behind


def _stamp(request: Request) -> Response:
    return PlainTextResponse(log_stamp(site_of(request).log))


ROUTES = [Route("/stamp", _stamp)]
