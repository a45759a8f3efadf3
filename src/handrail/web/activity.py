"""The Activity pages: recorded conversations, a search of their events, and timelines."""

import sqlite3
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any

from starlette.datastructures import QueryParams
from starlette.requests import Request

from handrail.audit.index.rows import DENIALS, FAILURES
from handrail.audit.index.search import Filter, conversation_id, search, search_cutoff
from handrail.audit.index.totals import Scope, conversations
from handrail.audit.timeline import timeline, to_step
from handrail.audit.times import parse_time
from handrail.web.log_view import activity_link, log_page, parse_scope
from handrail.web.pages import query_int

PAGE = 50
TIMELINE_PAGE = 400  # events
MAX_SCANNED = 50_000  # events for one page, where the index cannot help
_KINDS = {
    "prompts": ("prompt.submitted",),
    "replies": ("agent.response",),
    "commands": ("command.executed",),
    "edits": ("file.modified",),
    "mcp": ("mcp",),
    "denials": DENIALS,
    "failures": FAILURES,
}
_INSTANT = timedelta(microseconds=1)


def _listing(request: Request, db: sqlite3.Connection) -> dict[str, Any]:
    """List conversations, or events if a filter applies to events."""
    query = request.query_params
    text, path, kind = (query.get(name, "").strip() for name in ("q", "path", "kind"))
    scope = parse_scope(query)
    if not (text or path or kind):
        return _conversations(db, scope, query)
    actions = _KINDS.get(kind, (kind,)) if kind else ()
    return _events(db, Filter(**asdict(scope), text=text, path=path, actions=actions), query)


def _conversations(db: sqlite3.Connection, scope: Scope, query: QueryParams) -> dict[str, Any]:
    number = query_int(query.get("page"))
    found = conversations(db, scope, (number + 1) * PAGE + 1)[number * PAGE :]
    older = activity_link(query, page=number + 1) if len(found) > PAGE else None
    return {"events": [], "conversations": found[:PAGE], "older": older}


def _events(db: sqlite3.Connection, wanted: Filter, query: QueryParams) -> dict[str, Any]:
    stop = search_cutoff(db, wanted, MAX_SCANNED)
    hits = search(db, replace(wanted, since=stop or wanted.since), PAGE + 1)
    reached = hits[1].time if len(hits) > PAGE else stop
    return {
        "events": [(hit, to_step(hit)) for hit in reversed(hits[-PAGE:])],
        "conversations": [],
        "older": activity_link(query, until=reached.isoformat()) if reached else None,
        "reached": reached,
    }


def _timeline(request: Request, db: sqlite3.Connection) -> dict[str, Any]:
    """Return the latest page of a timeline, or the earlier one that holds the time `at`."""
    wanted = Filter(conversation=conversation_id(db, request.path_params["id"]))
    hits = latest = search(db, wanted, TIMELINE_PAGE + 1)
    at = parse_time(request.query_params["at"]) if "at" in request.query_params else None
    if at and len(hits) > TIMELINE_PAGE and at < hits[1].time:
        hits = search(db, replace(wanted, until=at + _INSTANT), TIMELINE_PAGE + 1)
    steps = list(timeline(lambda: hits[-TIMELINE_PAGE:]))
    found = conversations(db, Scope(conversation=wanted.conversation), 1)
    return {
        "conversation": found[0] if found else None,
        "steps": steps,
        "earlier": hits[0].time if len(hits) > TIMELINE_PAGE else None,
        "is_latest": hits is latest,
        # A call's step has the time of its result, which is later.
        "found": next((each for each in steps if at and each.time >= at), None),
    }


ROUTES = [
    log_page("/activity", "activity.html", _listing),
    log_page("/activity/{id:path}", "timeline.html", _timeline),
]
