"""What the Activity and Overview pages share: the log, its index, filters, links and stamp."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from handrail.audit.index.store import open_index
from handrail.audit.index.totals import Scope, known_values, record_start
from handrail.audit.install.hooks_file import hooks_path, parse_command
from handrail.audit.progress import digest
from handrail.audit.times import parse_time
from handrail.config.links import Links
from handrail.config.loader import load_hooks_file
from handrail.config.runtimes import SDK
from handrail.errors import HandrailError
from handrail.record.log import log_path
from handrail.record.reading import list_segments
from handrail.web.pages import page
from handrail.web.scanner import rules_stamp
from handrail.web.site import Site, get_site

View = Callable[[Request, sqlite3.Connection], dict[str, Any]]


class _StillIndexing(Exception):
    """One batch of a long log has been indexed, and there is more."""


def log_page(path: str, template: str, view: View) -> Route:
    """Return the route of a page that follows the log. A bad filter is reported on the page."""

    def respond(request: Request) -> Response:
        site = get_site(request)
        stamp = _page_stamp(site)  # first, so that what arrives meanwhile is fetched again
        logs = _known_logs(site)
        log = request.state.log = _chosen_log(request, logs)
        values: dict[str, Any] = {"stamp": stamp, "log": log, "logs": logs, "start": None}
        values |= {"is_empty": not log_stamp(log), "repositories": [], "models": []}
        values["timeline_link"] = partial(timeline_link, request.query_params)
        try:
            with open_index(log, _stop_after_batch) as db:
                values["repositories"] = known_values(db, "repository")
                values |= {"models": known_values(db, "model"), "start": record_start(db)}
                values |= view(request, db)
        except _StillIndexing:
            return page(request, "indexing.html")
        except HandrailError as error:
            return page(request, template, 400, problem=str(error), **values)
        return page(request, template, problem="", **values)

    return Route(path, respond)


def _known_logs(site: Site) -> list[str]:
    """Return the log that was asked for, then those of the hooks and of Handrail's agent."""
    asked = [] if site.log == log_path() else [site.log]
    logs = [*asked, *filter(log_stamp, [*_hook_logs(site.root), log_path()])]
    return list(dict.fromkeys(logs)) or [site.log]


def _hook_logs(root: Path) -> Iterator[str]:
    for path in (hooks_path(level, root) for level in ("project", "user")):
        if path.exists() and not Links(root).refusal(path):
            for hook in load_hooks_file(path, SDK).hooks:
                if (command := parse_command(hook.command)) and command.log:
                    yield log_path(os.path.join(root, os.path.expanduser(command.log)))


def _chosen_log(request: Request, logs: list[str]) -> str:
    """Return the log that the address names, if it is a known one: no other file is read."""
    wanted = request.query_params.get("log", "")
    return wanted if wanted in logs else logs[0]


def log_stamp(log: str) -> str:
    """Return a string that changes whenever the log does; an empty one if it has no events."""
    stamps = [segment.stamp for segment in list_segments(log) if segment.size]
    return digest(stamps) if stamps else ""


def _page_stamp(site: Site) -> str:
    return digest([rules_stamp(), *map(log_stamp, _known_logs(site))])


def parse_scope(query: QueryParams) -> Scope:
    since, until = (query.get(name, "").strip() for name in ("since", "until"))
    return Scope(
        conversation=query.get("conversation"),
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


def timeline_link(query: QueryParams, conversation: str, **place: object) -> str:
    """Return the URL of a conversation's timeline, in the same log, at an event if one is given."""
    wanted = {name: value for name, value in {**place, "log": query.get("log")}.items() if value}
    address = f"/activity/{quote(conversation, errors='replace')}?{urlencode(wanted)}"
    return address.removesuffix("?") + ("#found" if "at" in wanted else "")


def _stop_after_batch(_indexed: int) -> None:
    raise _StillIndexing


ROUTES = [Route("/stamp", lambda request: PlainTextResponse(_page_stamp(get_site(request))))]
