"""What the Activity and Overview pages share: the log's index, filters and change stamp."""

import sqlite3
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from handrail.audit.index.store import open_index
from handrail.audit.index.totals import Scope, record_start, repositories
from handrail.audit.progress import digest
from handrail.audit.times import parse_time
from handrail.errors import HandrailError
from handrail.record.reading import list_segments
from handrail.web.pages import page
from handrail.web.site import get_site

View = Callable[[Request, sqlite3.Connection], dict[str, Any]]


class _StillIndexing(Exception):
    """One batch of a long log has been indexed, and there is more."""


def log_page(path: str, template: str, view: View) -> Route:
    """Return the route of a page that follows the log. A bad filter is reported on the page."""

    def respond(request: Request) -> Response:
        log = get_site(request).log
        stamp = log_stamp(log)  # first, so that what arrives meanwhile is fetched again
        values: dict[str, Any] = {"stamp": stamp, "repositories": [], "start": None}
        try:
            with open_index(log, _stop_after_batch) as db:
                values |= {"repositories": repositories(db), "start": record_start(db)}
                values |= view(request, db)
        except _StillIndexing:
            return page(request, "indexing.html")
        except HandrailError as error:
            return page(request, template, 400, problem=str(error), **values)
        return page(request, template, problem="", **values)

    return Route(path, respond)


def log_stamp(log: str) -> str:
    """Return a string that changes whenever the log does."""
    stamps = [segment.stamp for segment in list_segments(log) if segment.size]
    return digest(stamps) if stamps else "0"


def parse_scope(query: QueryParams) -> Scope:
    since, until = (query.get(name, "").strip() for name in ("since", "until"))
    return Scope(
        repository=query.get("repository"),
        harness=query.get("harness"),
        model=query.get("model"),
        since=parse_time(since) if since else None,
        until=parse_time(until) if until else None,
    )


def activity_link(query: QueryParams, **changes: object) -> str:
    """Return the URL of the Activity page, with `changes` made to the current filters."""
    wanted = {name: value for name, value in {**query, **changes}.items() if name != "token"}
    return f"/activity?{urlencode({name: value for name, value in wanted.items() if value})}"


def _stop_after_batch(_indexed: int) -> None:
    raise _StillIndexing


ROUTES = [Route("/stamp", lambda request: PlainTextResponse(log_stamp(get_site(request).log)))]
