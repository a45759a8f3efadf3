"""Overview: totals over time, what went wrong, and whether recording works."""

import sqlite3
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from typing import Any

from starlette.datastructures import QueryParams
from starlette.requests import Request

from handrail.audit.index import Filter, Scope, most_edited, search, totals
from handrail.audit.index.rows import DENIALS, FAILURES
from handrail.audit.inventory import inventory
from handrail.audit.timeline import step
from handrail.web import charts
from handrail.web.log_view import activity_link, log_page, log_stamp, scope_of
from handrail.web.scanning import Scanner
from handrail.web.site import site_of

USUAL_PERIOD = "30d"
SHOWN = 6  # rows in each list


def _overview(request: Request, db: sqlite3.Connection) -> dict[str, Any]:
    site, period = site_of(request), request.query_params.get("since", USUAL_PERIOD)
    query = QueryParams({**request.query_params, "since": "" if period == "all" else period})
    scope = scope_of(query)
    start, end = _charted(db, scope)
    unit = charts.unit_for(end - start)
    wanted = Filter(**asdict(scope))
    scanner: Scanner = request.app.state.scanner
    values: dict[str, Any] = {
        "link": partial(activity_link, query),
        "total": totals(db, "all", scope).get(""),
        "unit": unit,
        "bars": list(charts.bars(totals(db, unit, scope), unit, start, end)),
        "ceiling": charts.ceiling,
        "edited": most_edited(db, scope, SHOWN),
        "inventory": inventory(site.root, site.log),
    }
    for name, actions in (("denials", DENIALS), ("failures", FAILURES)):
        hits = search(db, replace(wanted, actions=actions), SHOWN)
        values[name] = [(hit, step(hit)) for hit in reversed(hits)]
    scanned = not values["total"] or scanner.catch_up(log_stamp(site.log))
    return {**values, "scanned": scanned, "scan": scanner.summary}


def _charted(db: sqlite3.Connection, scope: Scope) -> tuple[datetime, datetime]:
    """The period, cut down to where events can be."""
    now = datetime.now().astimezone()
    if scope.since and scope.since.timestamp() > 0:
        start = scope.since
    else:
        days = totals(db, "day", scope)
        start = datetime.fromisoformat(min(days)).astimezone() if days else now
    return min(start, now), min(scope.until or now, now)


ROUTES = [log_page("/overview", "overview.html", _overview)]
