"""Search the index for events, once or continuously."""

import json
import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from handrail.audit import without_surrogates
from handrail.audit.index.paths import path_condition
from handrail.audit.index.rows import facet, from_microseconds, split_characters
from handrail.audit.index.store import refresh
from handrail.audit.index.totals import OF_MODEL, USED_MODEL, Scope, conversations
from handrail.errors import HandrailError
from handrail.record import Json, dig, merged

_POLL_SECONDS = 0.25
_WORD = re.compile(r"[^\W_]")
_MAX_FACETS = 200


@dataclass(frozen=True, kw_only=True)
class Filter(Scope):
    actions: Sequence[str] = ()  # any of these actions or categories
    severities: Sequence[str] = ()
    path: str | None = None  # a glob, or whole components anywhere in the path
    text: str | None = None  # words in a row, the last of which may be unfinished


@dataclass(frozen=True, slots=True)
class Hit:
    time: datetime  # unique, so passing it as `until` gives the previous page
    seq: int  # its place in the order of arrival
    conversation: str
    event: Json


def search(
    db: sqlite3.Connection, wanted: Filter, limit: int | None = None, *, after: int | None = None
) -> list[Hit]:
    """Return the last `limit` matches, oldest first. With `after`, only those of a later `seq`."""
    return list(stream(db, wanted, limit, after=after))


def stream(
    db: sqlite3.Connection, wanted: Filter, limit: int | None = None, *, after: int | None = None
) -> Iterator[Hit]:
    """Yield what `search` returns, holding one event in memory at a time."""
    start, end = wanted.period()
    if after is not None:
        [earliest] = db.execute("SELECT min(id) FROM lines WHERE seq > ?", (after,)).fetchone()
        start = end if earliest is None else max(start, earliest)
    terms, conditions, values = _to_sql(db, wanted)
    source, key = "events", "events.id"
    if terms:
        source, key = "words CROSS JOIN events ON events.id = words.rowid", "words.rowid"
        conditions.append("words MATCH :terms")
    elif wanted.path:  # every path is read, and this index is far smaller than the table
        source = "events INDEXED BY paths"
        conditions.append("events.path NOT NULL")
    conditions += [f"{key} >= :start", f"{key} < :end", "events.seq > :after"]
    query = (
        f"SELECT events.id, events.seq, conversation FROM {source}"
        " CROSS JOIN lines ON lines.seq = events.seq"
        f" WHERE {' AND '.join(conditions)} ORDER BY {key} {'DESC LIMIT :limit' if limit else ''}"
    )
    bounds = {"start": start, "end": end, "after": after or 0, "limit": limit}
    found = db.execute(query, {**values, **bounds, "terms": " AND ".join(terms)})
    for id_, seq, conversation in reversed(found.fetchall()) if limit else found:
        for [line] in db.execute("SELECT line FROM lines WHERE seq = ? AND id = ?", (seq, id_)):
            event = _with_call_id(db, json.loads(line))
            yield Hit(from_microseconds(id_), seq, conversation, event)


def follow(
    db: sqlite3.Connection, log: str, wanted: Filter, limit: int | None
) -> Iterator[Callable[[], Iterator[Hit]]]:
    """Yield the last `limit` matches, then each batch of new ones as the log grows. Never ends.

    A batch is a function that streams its hits, and holds until the next is asked for.
    """
    seen = None
    while True:
        # Another reader may advance the index at any time, so take both from one snapshot.
        with db:
            db.execute("BEGIN")
            newest = latest_seq(db)
            if seen is None:
                yield partial(stream, db, wanted, limit)
            else:  # `seq` goes down only if the index was rebuilt
                yield partial(stream, db, wanted, after=seen if seen <= newest else 0)
        seen = newest
        time.sleep(_POLL_SECONDS)
        refresh(db, log)


def search_cutoff(db: sqlite3.Connection, wanted: Filter, most: int) -> datetime | None:
    """Return the time at which a search must stop to read only `most` events, or None.

    Only a search for text that holds no word reads events: the index answers any other.
    """
    if not wanted.text or _WORD.search(wanted.text):
        return None
    query = "SELECT id FROM events WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1 OFFSET ?"
    beyond = db.execute(query, (*wanted.period(), most)).fetchone()
    return from_microseconds(beyond[0] + 1) if beyond else None


def latest_seq(db: sqlite3.Connection) -> int:
    """Return the `seq` of the event that arrived last."""
    return int(db.execute("SELECT ifnull(max(seq), 0) FROM lines").fetchone()[0])


def conversation_id(db: sqlite3.Connection, name: str) -> str:
    """Return the full id for `last`, or for a prefix with or without its dashes."""
    if name == "last":
        ids = [conversation.id for conversation in conversations(db, Scope(), 1)]
    else:
        ids = ids_starting(db, name)
    if name in ids:
        return name
    if len(ids) != 1:
        cause = f"matches {len(ids)} conversations" if ids else "matches no conversation"
        raise HandrailError(f"{name!r} {cause}; `handrail log --list` shows them")
    return ids[0]


def ids_starting(db: sqlite3.Connection, prefix: str) -> list[str]:
    """Return the ids of conversations and sub-agents that start so, with or without dashes."""
    known = "SELECT id FROM sessions UNION SELECT conversation FROM sessions"
    query = f"SELECT id FROM ({known}) WHERE instr(replace(id, '-', ''), ?) = 1"
    return [id_ for [id_] in db.execute(query, (without_surrogates(prefix).replace("-", ""),))]


def session_ids(db: sqlite3.Connection, conversation: str) -> set[str]:
    """Return the id of a conversation and those of its sub-agents, at any depth."""
    found = db.execute("SELECT id FROM sessions WHERE conversation = ?", (conversation,))
    return {conversation, *(id_ for [id_] in found)}


def _to_sql(db: sqlite3.Connection, wanted: Filter) -> tuple[list[str], list[str], dict[str, str]]:
    """Return full-text terms, SQL conditions for the rest, and the conditions' parameters."""
    choices: dict[str, Sequence[str]] = {key: [value] for key, value in wanted.dimensions().items()}
    conditions, values = [], {}
    if model := choices.pop("model", None):
        conditions.append(OF_MODEL)
        values["model"] = model[0]
        few = [id_ for [id_] in db.execute(f"{USED_MODEL} LIMIT {_MAX_FACETS}", values)]
        if len(few) < _MAX_FACETS:  # the events of a rare model would take long to come across
            choices.setdefault("conversation", ["", *few])
    choices["action"] = [action.removesuffix(".*") for action in wanted.actions]
    choices["severity"] = wanted.severities
    terms = [
        f"facets: ({' OR '.join(facet(name, value) for value in values)})"
        for name, values in choices.items()
        if values
    ]
    if wanted.path:
        words, condition, parameters = path_condition(db, without_surrogates(wanted.path))
        conditions.append(condition)
        values |= parameters
        if _WORD.search(words):
            terms.append(f"path: {_phrase(words)}")
    if text := without_surrogates(wanted.text or ""):
        if _WORD.search(text):
            terms.append(f"text: {_phrase(text)} *")
        else:  # no words to look up, so read the lines
            conditions.append("instr(line, CAST(:text AS BLOB))")
            values["text"] = json.dumps(text)[1:-1]
    return terms, conditions, values


def _phrase(text: str) -> str:
    return '"' + split_characters(text).replace('"', " ").replace("\0", " ") + '"'


def _with_call_id(db: sqlite3.Connection, event: Json) -> Json:
    """Add the call id and MCP server that a later `tool.linked` event gave for this one."""
    query = "SELECT call, server FROM links WHERE event = ?"
    link = db.execute(query, (ascii(dig(event, "event", "id")),)).fetchone()
    if link is None:
        return event
    call, server = link
    return merged(event, {"gen_ai": {"tool": {"call": {"id": call}}}, "mcp": {"server": server}})
