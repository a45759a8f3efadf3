"""The Overview page: totals and costs, denials, failures, and whether recording works."""

import math
import sqlite3
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from starlette.datastructures import QueryParams
from starlette.requests import Request

from handrail.audit.index.rows import DENIALS, FAILURES
from handrail.audit.index.search import Filter, search
from handrail.audit.index.skill_totals import skill_rows
from handrail.audit.index.totals import (
    Scope,
    Totals,
    first_time,
    most_edited,
    totals_by,
    usage_rows,
)
from handrail.audit.inventory import inventory
from handrail.audit.timeline import to_step
from handrail.web.log_view import activity_link, log_page, log_stamp, parse_scope
from handrail.web.scanner import Scanner
from handrail.web.site import get_site

_BAR_LABELS = {"hour": "%H:%M", "day": "%-d %b", "month": "%b %Y"}
_TOTALS_KEYS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "month": "%Y-%m"}  # as in the index
_TABLES = ("model", "repository", "day")
DEFAULT_PERIOD = "30d"
LIST_ROWS = 6


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    start: datetime
    end: datetime
    totals: Totals | None  # None where nothing happened


def _overview(request: Request, db: sqlite3.Connection) -> dict[str, Any]:
    site, period = get_site(request), request.query_params.get("since", DEFAULT_PERIOD)
    query = QueryParams({**request.query_params, "since": "" if period == "all" else period})
    log, scope = request.state.log, parse_scope(query)
    start, end = _chart_period(db, scope)
    unit = _chart_unit(end - start)
    sums = totals_by(db, [*_TABLES, unit, "all"], scope)
    tables = {by: usage_rows(by, sums[by]) for by in _TABLES}
    values: dict[str, Any] = {
        "link": partial(activity_link, query),
        "total": sums["all"].get(""),
        "tables": {**tables, "day": tables["day"][::-1]},
        "skills": skill_rows(db, scope),
        "unit": unit,
        "bars": list(chart_bars(sums[unit], unit, start, end)),
        "scale_top": scale_top,
        "edited": most_edited(db, scope, LIST_ROWS),
        "inventory": inventory(site.root, log),
    }
    for name, actions in (("denials", DENIALS), ("failures", FAILURES)):
        hits = search(db, Filter(**asdict(scope), actions=actions), LIST_ROWS)
        values[name] = [(hit, to_step(hit)) for hit in reversed(hits)]
    scanner: Scanner = request.app.state.scanner
    scan, scanned = scanner.refresh(log, log_stamp(log)) if values["total"] else (None, True)
    return {**values, "scanned": scanned, "scan": scan}


def _chart_period(db: sqlite3.Connection, scope: Scope) -> tuple[datetime, datetime]:
    """Return the period to chart: that of `scope`, narrowed to when events can exist."""
    now = datetime.now().astimezone()
    start = scope.since
    if not start or start.timestamp() <= 0:
        start = first_time(db, scope) or now
    return min(start, now), min(scope.until or now, now)


def _chart_unit(span: timedelta) -> str:
    if span <= timedelta(days=3):
        return "hour"
    return "day" if span.days <= 120 else "month"


def chart_bars(sums: dict[str, Totals], unit: str, start: datetime, end: datetime) -> Iterator[Bar]:
    """Yield a bar for every local `unit` of the period, so that an idle one shows as a gap."""
    key = _TOTALS_KEYS[unit]
    moment = datetime.strptime(start.astimezone().strftime(key), key)
    while moment < end.astimezone().replace(tzinfo=None):
        if unit == "month":
            following = (moment + timedelta(days=31)).replace(day=1)
        else:
            following = moment + timedelta(hours=1 if unit == "hour" else 24)
        label = moment.strftime(_BAR_LABELS[unit])
        yield Bar(label, moment, following, sums.get(moment.strftime(key)))
        moment = following


def scale_top(values: list[float]) -> float:
    """Return a round number for the top of the scale."""
    if (most := max(values, default=0)) <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(most))
    return next(each * power for each in (1, 2, 3, 4, 6, 8, 10) if each * power >= most)


ROUTES = [log_page("/overview", "overview.html", _overview)]
