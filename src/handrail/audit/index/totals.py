"""Sum counts, tokens and cost from the index, which keeps subtotals for each 15-minute slot."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from handrail.audit import without_surrogates
from handrail.audit.index.rows import DIMENSIONS, MEASURES, from_microseconds, to_microseconds
from handrail.audit.index.store import SLOT, SUMS, has_expired
from handrail.record import Json
from handrail.record.log import retention

_LOCAL_TIME = "strftime('{}', first / 1000000, 'unixepoch', 'localtime')"
GROUPINGS = {
    **{name: name for name in DIMENSIONS},
    "month": _LOCAL_TIME.format("%Y-%m"),
    "day": _LOCAL_TIME.format("%Y-%m-%d"),
    "hour": _LOCAL_TIME.format("%Y-%m-%d %H:00"),
    "all": "''",
}
TOKEN_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
USED_MODEL = "SELECT DISTINCT conversation FROM tallies WHERE model = :model AND conversation != ''"
OF_MODEL = f"(model = :model OR model = '' AND conversation IN ({USED_MODEL}))"
_PERIODS = ("month", "day", "hour")


@dataclass(frozen=True, kw_only=True)
class Scope:
    """A part of the log. A conversation includes its sub-agents, and `until` is exclusive.

    Only usage names a model, so `model` takes in the other events of conversations that used it.
    """

    conversation: str | None = None
    repository: str | None = None
    model: str | None = None
    harness: str | None = None
    run: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def dimensions(self) -> dict[str, str]:
        given = {name: getattr(self, name) for name in DIMENSIONS}
        return {name: without_surrogates(value) for name, value in given.items() if value}

    def conditions(self) -> str:
        """Return SQL for the `dimensions`, which are its parameters."""
        tests = [OF_MODEL if name == "model" else f"{name} = :{name}" for name in self.dimensions()]
        return " AND ".join(tests) or "1"

    def period(self) -> tuple[int, int]:
        start = to_microseconds(self.since) if self.since else 0
        return start, to_microseconds(self.until) if self.until else 2**58


@dataclass(frozen=True, slots=True)
class Totals:
    events: int = 0
    prompts: int = 0
    calls: int = 0
    edits: int = 0
    denials: int = 0
    failures: int = 0
    input_tokens: int = 0  # the four counts of tokens are disjoint
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float = 0  # of the tokens that have a price
    unpriced_tokens: int = 0

    @property
    def tokens(self) -> int:
        return sum(getattr(self, name) for name in TOKEN_COUNTS)

    @property
    def known_cost(self) -> float | None:
        """The cost of the priced tokens, or None if no token has a price."""
        return None if 0 < self.unpriced_tokens == self.tokens else round(self.cost_usd, 10)

    def usage(self) -> Json:
        counts = {name: getattr(self, name) for name in TOKEN_COUNTS}
        cost = {"cost_usd": self.known_cost, "unpriced_tokens": self.unpriced_tokens}
        return {**counts, "total_tokens": self.tokens, **cost}


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    title: str  # the start of its first prompt
    repository: str
    harness: str
    started: datetime
    ended: datetime
    totals: Totals


def totals(db: sqlite3.Connection, by: str, scope: Scope) -> dict[str, Totals]:
    """Return the totals for each value of `by`, one of `GROUPINGS`. Days and hours are local."""
    return totals_by(db, [by], scope)[by]


def totals_by(
    db: sqlite3.Connection, groupings: Sequence[str], scope: Scope
) -> dict[str, dict[str, Totals]]:
    """Return the `totals` for several groupings, from one pass over the index."""
    source, values = _source(scope)
    keys = ", ".join(GROUPINGS[by] for by in groupings)
    found = db.execute(f"SELECT {keys}, {SUMS} FROM {source} GROUP BY {keys}", values).fetchall()
    result = {}
    for at, by in enumerate(groupings):
        parts = defaultdict(list)
        for row in found:
            parts[row[at]].append(row[len(groupings) :])
        result[by] = {
            key: Totals(*map(sum, zip(*parts[key], strict=True))) for key in sorted(parts)
        }
    return result


def usage_rows(by: str, sums: dict[str, Totals], top: int | None = None) -> list[Json]:
    """Return the rows of a usage report: the `top` costliest, or the latest periods."""
    rows = [(key, each) for key, each in sums.items() if each.tokens]
    if by in _PERIODS:
        rows = rows[-top:] if top else rows
    else:
        rows = sorted(rows, key=lambda row: (-row[1].cost_usd, -row[1].tokens))[:top]
    return [{by: key, **each.usage()} for key, each in rows]


def conversations(db: sqlite3.Connection, scope: Scope, limit: int | None) -> list[Conversation]:
    """Return the conversations in `scope`, the most recently active first."""
    source, values = _source(scope)
    query = f"""
        SELECT title, found.* FROM (
            SELECT conversation, max(repository), max(harness), min(first), max(last) AS ended,
                {SUMS}
            FROM {source} AND conversation != ''
            GROUP BY conversation HAVING sum(events) ORDER BY ended DESC LIMIT :limit
        ) AS found LEFT JOIN sessions ON sessions.id = found.conversation ORDER BY ended DESC"""
    found = db.execute(query, {**values, "limit": limit or -1})
    return [
        Conversation(
            id=id_,
            title=title or "",
            repository=repository,
            harness=harness,
            started=from_microseconds(start),
            ended=from_microseconds(end),
            totals=Totals(*sums),
        )
        for title, id_, repository, harness, start, end, *sums in found
    ]


def first_time(db: sqlite3.Connection, scope: Scope) -> datetime | None:
    source, values = _source(scope)
    [first] = db.execute(f"SELECT min(first) FROM {source}", values).fetchone()
    return None if first is None else from_microseconds(first)


def record_start(db: sqlite3.Connection) -> datetime | None:
    """Return the time of the first event that is kept, or None if no retention applies."""
    applies = has_expired(db)
    with suppress(ValueError):
        applies = applies or retention()[1] is not None
    first = db.execute("SELECT id FROM lines ORDER BY seq LIMIT 1").fetchone()
    return from_microseconds(first[0]) if applies and first else None


def known_values(db: sqlite3.Connection, dimension: str) -> list[str]:
    """Return every repository, say, or every model."""
    query = f"SELECT DISTINCT {dimension} FROM tallies WHERE {dimension} != ''"
    return sorted(value for [value] in db.execute(query))


def most_edited(db: sqlite3.Connection, scope: Scope, limit: int) -> list[tuple[str, int]]:
    """Return the absolute paths that were edited most, each with its number of edits."""
    start, end = scope.period()
    query = f"""
        SELECT path, count(*) AS times FROM events INDEXED BY edited
        WHERE edits AND path NOT NULL AND id >= :start AND id < :end AND {scope.conditions()}
        GROUP BY path ORDER BY times DESC, path LIMIT :limit"""
    values = {**scope.dimensions(), "start": start, "end": end, "limit": limit}
    return db.execute(query, values).fetchall()


def _source(scope: Scope) -> tuple[str, Json]:
    """Return SQL and values for `scope`: subtotals for whole slots, events for the two ends."""
    start, end = scope.period()
    inner_start = min((start + SLOT - 1) // SLOT * SLOT, end)
    inner_end = max(end // SLOT * SLOT, inner_start)
    columns = ", ".join(DIMENSIONS + MEASURES)
    source = f"""(
        SELECT first, last, {columns} FROM tallies WHERE first >= :inner_start AND last < :inner_end
        UNION ALL SELECT id, id, {columns} FROM events WHERE id >= :start AND id < :inner_start
        UNION ALL SELECT id, id, {columns} FROM events WHERE id >= :inner_end AND id < :end
    ) WHERE {scope.conditions()}"""
    bounds = {"start": start, "end": end, "inner_start": inner_start, "inner_end": inner_end}
    return source, {**scope.dimensions(), **bounds}
