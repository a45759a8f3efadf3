"""Create the index and keep it in step with the log as that grows and rotates."""

import fcntl
import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from handrail.audit.index import rows, skill_uses
from handrail.audit.index.rows import DIMENSIONS, MEASURES
from handrail.errors import HandrailError
from handrail.places import make_state_dir
from handrail.record import Json, dig, fast_json
from handrail.record.cursor import Cursor, Entry, Extent
from handrail.record.reading import expired_usage, parse_event, stamp_of
from handrail.record.segments import usage_path

SLOT = 15 * 60 * 1_000_000  # every time zone's day starts on a quarter of an hour
SUMS = ", ".join(f"sum({measure})" for measure in MEASURES)
_BATCH_EVENTS, _BATCH_BYTES = 20_000, 16 * 1024 * 1024
_BUSY_MILLISECONDS = 60_000
_KEYS, _VALUES = ", ".join(DIMENSIONS), ", ".join(MEASURES)
# An event's id is its time in microseconds, incremented if that is taken. So the full-text index
# yields matches in order of time, and a search stops as soon as it has enough. `seq` is the order
# of arrival, which differs for what is read from a transcript. `tallies` holds subtotals by slot.
# The usage that outlived its segment is in `events` with no `seq`, and so in no search.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY, seq, path, previous_path, {_KEYS}, {_VALUES}
);
CREATE INDEX IF NOT EXISTS edited ON events (path, {_KEYS}, edits) WHERE edits;
CREATE INDEX IF NOT EXISTS paths ON events (id, path, previous_path) WHERE path NOT NULL;
CREATE TABLE IF NOT EXISTS lines (seq INTEGER PRIMARY KEY, id, line);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(facets, path, text, content='', columnsize=0);
CREATE TABLE IF NOT EXISTS tallies (slot, first, last, {_KEYS}, {_VALUES});
CREATE INDEX IF NOT EXISTS slots ON tallies (slot);
CREATE INDEX IF NOT EXISTS models ON tallies (model, conversation);
CREATE TABLE IF NOT EXISTS links (event PRIMARY KEY, seq, call, server) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sessions (id PRIMARY KEY, seq, conversation, title) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS files (name, last_seq, extent);
CREATE TABLE IF NOT EXISTS flags (name PRIMARY KEY, value) WITHOUT ROWID;
{skill_uses.SCHEMA}
"""
_BY_SEQ = ("lines", "links", "sessions", *skill_uses.TABLES)  # rows expire with that event
_ADD_WORDS = "INSERT INTO words (rowid, facets, path, text) VALUES (?, ?, ?, ?)"
_DROP_WORDS = "INSERT INTO words (words, rowid, facets, path, text) VALUES ('delete', ?, ?, ?, ?)"

Progress = Callable[[int], None]
_TEMPORARY_LOCK = threading.RLock()


@contextmanager
def open_index(log: str, progress: Progress | None = None) -> Iterator[sqlite3.Connection]:
    """Open and update the index of `log`. A long update calls `progress` with its event count."""
    path = _writable_path(log)
    try:
        if path is None:
            with _TEMPORARY_LOCK:
                refresh(db := _temporary_index(log), log, progress)
                yield db
            return
        try:
            db = _connect(path, log, progress)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                raise
            for ending in ("", "-wal", "-shm"):
                Path(path + ending).unlink(missing_ok=True)
            db = _connect(path, log, progress)
        with closing(db):
            yield db
    except sqlite3.DatabaseError as error:
        if path is None:
            raise HandrailError(f"the temporary index failed: {error}. Check $TMPDIR") from error
        raise HandrailError(f"the index {path} failed: {error}. It is safe to delete") from error


def refresh(db: sqlite3.Connection, log: str, progress: Progress | None = None) -> None:
    """Erase what was deleted from the log or edited in it, and index the events that are new."""
    with _sole_writer(db):
        saved = db.execute("SELECT name, extent FROM files ORDER BY rowid")
        cursor = Cursor(log, {name: Extent(*json.loads(extent)) for name, extent in saved})
        with db:
            _drop_outdated(db, log, cursor)
            _load_expired_usage(db, log, cursor)
        _erase_remains(db)
        [start] = db.execute("SELECT ifnull(max(last_seq), 0) FROM files").fetchone()
        entries = enumerate(cursor.entries(), start + 1)
        next_ids: dict[int, int] = {}
        while True:
            with db:
                ends, is_full = _add_batch(db, entries, next_ids)
                _save_cursor(db, cursor, ends)
            if not is_full:
                return
            if progress:
                progress(max(ends.values()) - start)


def has_expired(db: sqlite3.Connection) -> bool:
    """Return whether retention has deleted any of the log."""
    return bool(_flag(db, "usage"))


def _writable_path(log: str) -> str | None:
    """Return the path of the index, which then exists, or None if it cannot be written."""
    name = fast_json.sha256(os.fsencode(os.path.realpath(log)))[:16]
    try:
        folder = Path(make_state_dir("index"))
        for outdated in folder.glob("*.v[12].sqlite*"):  # nothing would erase their secrets
            outdated.unlink(missing_ok=True)
        path = folder / f"{name}.v3.sqlite"
        if not path.exists():
            path.touch(0o600)
    except OSError:
        return None
    return str(path) if os.access(folder, os.W_OK) and os.access(path, os.W_OK) else None


def _connect(path: str, log: str, progress: Progress | None) -> sqlite3.Connection:
    Path(path).touch(0o600)
    db = sqlite3.connect(path, timeout=_BUSY_MILLISECONDS / 1000)
    try:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + _SCHEMA)
        refresh(db, log, progress)
    except BaseException:
        db.close()
        raise
    return db


@cache
def _temporary_index(log: str) -> sqlite3.Connection:
    """Return an index for this process. Its file has no name, so even a kill leaves no copy."""
    db = sqlite3.connect("", check_same_thread=False)
    db.executescript(_SCHEMA)
    return db


@contextmanager
def _sole_writer(db: sqlite3.Connection) -> Iterator[None]:
    [path] = db.execute("SELECT CAST(file AS BLOB) FROM pragma_database_list").fetchone()
    if not path:
        yield
        return
    with open(path + b".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _flag(db: sqlite3.Connection, name: str) -> str:
    found = db.execute("SELECT value FROM flags WHERE name = ?", (name,)).fetchone()
    return str(found[0]) if found else ""


def _set_flag(db: sqlite3.Connection, name: str, value: str) -> None:
    db.execute("REPLACE INTO flags VALUES (?, ?)", (name, value))


def _save_cursor(db: sqlite3.Connection, cursor: Cursor, ends: dict[str, int]) -> None:
    """Store how far each segment was read. `ends` has the last `seq` of those that grew."""
    before = db.execute("SELECT * FROM files ORDER BY rowid").fetchall()
    ends = {name: last_seq for name, last_seq, _ in before} | ends
    now = [(name, ends.get(name, 0), json.dumps(extent)) for name, extent in cursor.read.items()]
    if now != before:
        db.execute("DELETE FROM files")
        db.executemany("INSERT INTO files VALUES (?, ?, ?)", now)


def _add_batch(
    db: sqlite3.Connection, entries: Iterator[tuple[int, Entry]], next_ids: dict[int, int]
) -> tuple[dict[str, int], bool]:
    """Index numbered entries. Return each segment's last number, and whether more may follow."""
    time = size = 0
    texts, ends, is_full = [], {}, False
    adopted: dict[str, str] = {}
    for seq, (event, line, start, is_joined) in entries:
        ends[start.file] = seq
        if dig(event, "event", "action") == "tool.linked":
            _add_links(db, seq, event)
            continue
        time = rows.time_of(event) or time
        conversation = _add_session(db, seq, event, adopted)
        keys = rows.dimensions(event, conversation)
        row = (seq, *rows.paths_of(event), *keys, *rows.measures(event))
        id_ = _add_event(db, time, row, next_ids)
        skill_uses.add(db, id_, seq, keys, event)
        whole = fast_json.dumps(event).encode() if is_joined else line
        db.execute("INSERT INTO lines VALUES (?, ?, ?)", (seq, id_, whole))
        texts.append((id_, *rows.full_text(event, conversation)))
        size += len(whole)
        if is_full := len(texts) == _BATCH_EVENTS or size > _BATCH_BYTES:
            break
    db.executemany(_ADD_WORDS, sorted(texts))
    moved = [id_ for child, parent in adopted.items() for id_ in _move_events(db, child, parent)]
    _update_subtotals(db, {id_ // SLOT for id_ in (*moved, *(text[0] for text in texts))})
    return ends, is_full


def _move_events(db: sqlite3.Connection, child: str, parent: str) -> list[int]:
    """Move the events that a sub-agent's hooks logged before its parent was known."""
    found = db.execute(
        "SELECT events.id, line FROM words(?) CROSS JOIN events ON events.id = words.rowid"
        " CROSS JOIN lines ON lines.seq = events.seq WHERE conversation = ?",
        (f"facets: {rows.facet('conversation', child)}", child),
    ).fetchall()
    for id_, line in found:
        event = parse_event(line) or {}
        db.execute(_DROP_WORDS, (id_, *rows.full_text(event, child)))
        db.execute(_ADD_WORDS, (id_, *rows.full_text(event, parent)))
        db.execute("UPDATE events SET conversation = ? WHERE id = ?", (parent, id_))
    return [id_ for id_, _ in found]


def _add_event(
    db: sqlite3.Connection, time: int, row: tuple[object, ...], next_ids: dict[int, int]
) -> int:
    """Insert a row and return its id. `next_ids` has the next to try for a time that many share."""
    insert = f"INSERT OR IGNORE INTO events VALUES (?{', ?' * len(row)})"
    id_ = next_ids.get(time, time)
    while not db.execute(insert, (id_, *row)).rowcount:
        id_ += 1
    if id_ > time + 8:
        next_ids[time] = id_ + 1
    return id_


def _load_expired_usage(db: sqlite3.Connection, log: str, cursor: Cursor) -> None:
    """Count the usage of the segments that retention deleted, afresh if those have changed."""
    names = [segment.name for segment in cursor.segments]
    stamp = stamp_of(usage_path(log))
    state = stamp and f"{stamp} {names[:1]}"
    if state == _flag(db, "usage"):
        return
    slots = {id_ // SLOT for [id_] in db.execute("SELECT id FROM events WHERE seq IS NULL")}
    db.execute("DELETE FROM events WHERE seq IS NULL")
    db.execute("DELETE FROM sessions WHERE seq = 0")
    next_ids: dict[int, int] = {}
    for name, events in expired_usage(log):
        for event in [] if name in names else events:
            keys = rows.dimensions(event, _add_session(db, 0, event, {}))
            row = (None, None, None, *keys, 0, *rows.measures(event)[1:])
            slots.add(_add_event(db, rows.time_of(event) or 0, row, next_ids) // SLOT)
    _update_subtotals(db, slots)
    _set_flag(db, "usage", state)
    _set_flag(db, "remains", "yes")


def _add_links(db: sqlite3.Connection, seq: int, link: Json) -> None:
    if not isinstance(link.get("links"), list):
        return
    call = rows.column_at(link, "gen_ai", "tool", "call", "id")
    server = rows.column_at(link, "mcp", "server")
    for event_id in link["links"]:
        db.execute("REPLACE INTO links VALUES (?, ?, ?, ?)", (ascii(event_id), seq, call, server))


def conversation_of(db: sqlite3.Connection, session: str) -> str | None:
    """Return a known session's id, or for a sub-agent its topmost parent's."""
    found = db.execute("SELECT conversation FROM sessions WHERE id = ?", (session,)).fetchone()
    return found[0] if found else None


def _add_session(db: sqlite3.Connection, seq: int, event: Json, adopted: dict[str, str]) -> str:
    """Store the event's session, and return its conversation.

    `adopted` gains the sessions that only now turn out to be sub-agents, with their conversations.
    """
    session = rows.column_at(event, "session", "id")
    known = conversation_of(db, session)
    conversation = known or session
    if conversation == session and (parent := rows.column_at(event, "session", "parent_id")):
        conversation = conversation_of(db, parent) or parent
        if known and conversation != session:
            adopted[session] = conversation
            move = "UPDATE sessions SET conversation = ? WHERE conversation = ?"
            db.execute(move, (conversation, session))
    db.execute(
        "INSERT INTO sessions VALUES (?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE"
        " SET seq = max(seq, excluded.seq), title = ifnull(title, excluded.title)",
        (session, seq, conversation, rows.column_at(event, "prompt", "text")[:200] or None),
    )
    return conversation


def _update_subtotals(db: sqlite3.Connection, slots: set[int]) -> None:
    for slot in slots:
        db.execute("DELETE FROM tallies WHERE slot = ?", (slot,))
        db.execute(
            f"INSERT INTO tallies SELECT ?, min(id), max(id), {_KEYS}, {SUMS} FROM events"
            f" WHERE id >= ? AND id < ? GROUP BY {_KEYS}",
            (slot, slot * SLOT, (slot + 1) * SLOT),
        )


def _drop_outdated(db: sqlite3.Connection, log: str, cursor: Cursor) -> None:
    """Drop the segments that retention deleted, or everything if the log was changed by hand."""
    gone = set(cursor.forget_deleted())
    by_hand = gone and not gone <= {name for name, _ in expired_usage(log)}
    if by_hand or not cursor.is_intact():
        cursor.read.clear()
        db.execute("INSERT INTO words (words) VALUES ('delete-all')")
        for table in ("events", "tallies", "files", "flags", *_BY_SEQ):
            db.execute(f"DELETE FROM {table}")
    elif gone:
        ends = db.execute("SELECT name, last_seq FROM files").fetchall()
        _drop_until(db, max(last_seq for name, last_seq in ends if name in gone))
        db.executemany("DELETE FROM files WHERE name = ?", zip(gone))
    else:
        return
    _set_flag(db, "remains", "yes")


def _erase_remains(db: sqlite3.Connection) -> None:
    """Remove what was dropped from the full-text tables, the free pages and the WAL as well."""
    if _flag(db, "remains") == "yes":
        with db:
            db.execute("INSERT INTO words (words) VALUES ('optimize')")
        db.execute("VACUUM")
        with db:
            _set_flag(db, "remains", "in the WAL")
    if _flag(db, "remains"):  # a reader of the old state holds this up, until a later use
        db.execute("PRAGMA busy_timeout = 200")
        [is_busy, *_] = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        db.execute(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")
        if not is_busy:
            with db:
                _set_flag(db, "remains", "")


def _drop_until(db: sqlite3.Connection, last: int) -> None:
    expired = "FROM lines JOIN events USING (id) WHERE lines.seq <= ?"
    slots = set()
    for id_, conversation, line in db.execute(f"SELECT id, conversation, line {expired}", (last,)):
        db.execute(_DROP_WORDS, (id_, *rows.full_text(parse_event(line) or {}, conversation)))
        slots.add(id_ // SLOT)
    db.execute(f"DELETE FROM events WHERE id IN (SELECT id {expired})", (last,))
    for table in _BY_SEQ:
        db.execute(f"DELETE FROM {table} WHERE seq BETWEEN 1 AND ?", (last,))
    _update_subtotals(db, slots)
