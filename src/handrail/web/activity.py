"""The Activity pages: recorded conversations, a search of their events, and timelines."""

import sqlite3
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any

from starlette.datastructures import QueryParams
from starlette.requests import Request

from handrail.audit.index.rows import DENIALS, FAILURES
from handrail.audit.index.search import (
    Filter,
    Hit,
    conversation_id,
    ids_starting,
    search,
    search_cutoff,
    stream,
)
from handrail.audit.index.store import conversation_of
from handrail.audit.index.totals import Conversation, Scope, conversations
from handrail.audit.timeline import step_of, timeline, to_step
from handrail.audit.times import parse_time
from handrail.record import dig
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
    "skills": ("skill.activated",),
    "denials": DENIALS,
    "failures": FAILURES,
}
_PLACES = ("at", "before", "after")
_SHORTEST_ID = 4  # a shorter search is not taken for the start of one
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
        "conversations": _with_id(db, wanted.text or ""),
        "older": activity_link(query, until=reached.isoformat()) if reached else None,
        "reached": reached,
    }


def _with_id(db: sqlite3.Connection, text: str) -> list[Conversation]:
    """Return the first few conversations whose id, or a sub-agent's, starts with `text`."""
    sessions = ids_starting(db, text)[:5] if len(text.strip("-")) >= _SHORTEST_ID else []
    ids = dict.fromkeys(conversation_of(db, each) or each for each in sessions)
    return [found for id_ in ids for found in conversations(db, Scope(conversation=id_), 1)]


def _timeline(request: Request, db: sqlite3.Connection) -> dict[str, Any]:
    """Return a page of a timeline: around the event `at`, `before` or `after` one, or the last."""
    query = request.query_params
    session = conversation_id(db, request.path_params["id"])
    wanted = Filter(conversation=conversation_of(db, session) or session)
    at, before, after = (parse_time(query[n]) if n in query else None for n in _PLACES)
    if session != wanted.conversation and not (at or before or after):
        at = next((hit.time for hit in stream(db, Filter(conversation=session))), None)
    earlier, later = _around(db, wanted, at or before or (after and after + _INSTANT))
    if at and len(earlier) + len(later) > TIMELINE_PAGE:
        back = ahead = TIMELINE_PAGE // 2
    else:
        back, ahead = (0 if after else TIMELINE_PAGE), (0 if before else TIMELINE_PAGE)
    hits = earlier[::-1][:back][::-1] + later[:ahead]
    steps = list(timeline(lambda: hits))
    # Events that were logged with one time are told apart by their id.
    named = [hit for hit in later if dig(hit.event, "event", "id") == query.get("event", "")]
    found = conversations(db, Scope(conversation=wanted.conversation), 1)
    return {
        "id": wanted.conversation,
        "link": partial(activity_link, QueryParams(log=query.get("log", ""))),
        "conversation": found[0] if found else None,
        "steps": steps,
        "earlier": hits[0].time if hits and len(earlier) > back else None,
        "later": hits[-1].time if hits and len(later) > ahead else None,
        "found": step_of((named or later)[0], hits, steps) if at and later else None,
    }


def _around(
    db: sqlite3.Connection, wanted: Filter, moment: datetime | None
) -> tuple[list[Hit], list[Hit]]:
    """Return just over a page of the events before `moment`, and likewise of those from it on."""
    later = stream(db, replace(wanted, since=moment)) if moment else ()
    most = TIMELINE_PAGE + 1
    return search(db, replace(wanted, until=moment), most), list(islice(later, most))


ROUTES = [
    log_page("/activity", "activity.html", _listing),
    log_page("/activity/{id:path}", "timeline.html", _timeline),
]
