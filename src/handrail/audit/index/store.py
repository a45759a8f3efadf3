"""Create the index and keep it in step with the log as that grows and rotates."""

import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from handrail.audit.index import rows
from handrail.audit.index.rows import DIMENSIONS, MEASURES
from handrail.errors import HandrailError
from handrail.places import make_state_dir
from handrail.record import Json, dig, fast_json
from handrail.record.reading import Checkpoint, file_sizes, parse_event, read_lines

SLOT = 15 * 60 * 1_000_000  # every time zone's day starts on a quarter of an hour
SUMS = ", ".join(f"sum({measure})" for measure in MEASURES)
_BATCH = 20_000
_KEYS, _VALUES = ", ".join(DIMENSIONS), ", ".join(MEASURES)
# An event's id is its time in microseconds, incremented if that is taken. So the full-text index
# yields matches in order of time, and a search stops as soon as it has enough. `seq` is the order
# of arrival, which differs for what is read from a transcript. `tallies` holds subtotals by slot.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, seq, path, {_KEYS}, {_VALUES});
CREATE INDEX IF NOT EXISTS edited ON events (path, {_KEYS}, edits) WHERE edits;
CREATE INDEX IF NOT EXISTS paths ON events (id, path) WHERE path NOT NULL;
CREATE TABLE IF NOT EXISTS lines (seq INTEGER PRIMARY KEY, id, line);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(facets, path, text, content='', columnsize=0);
CREATE TABLE IF NOT EXISTS tallies (slot, first, last, {_KEYS}, {_VALUES});
CREATE INDEX IF NOT EXISTS slots ON tallies (slot);
CREATE TABLE IF NOT EXISTS links (event PRIMARY KEY, seq, call, server) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sessions (id PRIMARY KEY, seq, conversation, title) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS files (name PRIMARY KEY, offset, last_seq);
"""

Progress = Callable[[int], None]
_NumberedLines = list[tuple[int, tuple[bytes, Checkpoint]]]


@contextmanager
def open_index(log: str, progress: Progress | None = None) -> Iterator[sqlite3.Connection]:
    """Open and update the index of `log`. A long update calls `progress` with its event count."""
    path = _index_path(log)
    try:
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
        raise HandrailError(f"the index {path} failed: {error}. It is safe to delete") from error


def refresh(db: sqlite3.Connection, log: str, progress: Progress | None = None) -> None:
    """Drop the events of log files that are gone, and index the lines that are new."""
    with open(_index_path(log) + ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with db:
            _drop_expired(db, file_sizes(log))
        known = db.execute("SELECT name, offset, last_seq FROM files ORDER BY last_seq DESC")
        name, offset, start = known.fetchone() or (None, 0, 0)
        known.close()
        lines = enumerate(read_lines(log, Checkpoint(name, offset) if name else None), start + 1)
        next_ids: dict[int, int] = {}
        while batch := list(islice(lines, _BATCH)):
            with db:
                _add_batch(db, batch, next_ids)
            if progress and len(batch) == _BATCH:
                progress(batch[-1][0] - start)


def _index_path(log: str) -> str:
    name = fast_json.sha256(os.fsencode(os.path.realpath(log)))[:16]
    return os.path.join(make_state_dir("index"), f"{name}.v1.sqlite")


def _connect(path: str, log: str, progress: Progress | None) -> sqlite3.Connection:
    Path(path).touch(0o600)
    db = sqlite3.connect(path, timeout=60)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + _SCHEMA)
    refresh(db, log, progress)
    return db


def _add_batch(db: sqlite3.Connection, batch: _NumberedLines, next_ids: dict[int, int]) -> None:
    """Index numbered lines. `next_ids` has the next id to try for a time that many events share."""
    time = 0
    texts = []
    for seq, (line, _) in batch:
        if (event := parse_event(line)) is None:
            continue
        if dig(event, "event", "action") == "tool.linked":
            _add_links(db, seq, event)
            continue
        time = rows.time_of(event) or time
        conversation = _add_session(db, seq, event)
        keys = rows.dimensions(event, conversation)
        row = (seq, rows.path_of(event), *keys, *rows.measures(event))
        insert = f"INSERT OR IGNORE INTO events VALUES (?{', ?' * len(row)})"
        id_ = next_ids.get(time, time)
        while not db.execute(insert, (id_, *row)).rowcount:
            id_ += 1
        if id_ > time + 8:
            next_ids[time] = id_ + 1
        db.execute("INSERT INTO lines VALUES (?, ?, ?)", (seq, id_, line))
        texts.append((id_, *rows.full_text(event, conversation)))
    db.executemany("INSERT INTO words (rowid, facets, path, text) VALUES (?,?,?,?)", sorted(texts))
    _update_subtotals(db, {id_ // SLOT for id_, *_ in texts})
    ends = {place.file: (*place, seq) for seq, (_, place) in batch}
    db.executemany("REPLACE INTO files VALUES (?, ?, ?)", ends.values())


def _add_links(db: sqlite3.Connection, seq: int, link: Json) -> None:
    if not isinstance(link.get("links"), list):
        return
    call = rows.column_at(link, "gen_ai", "tool", "call", "id")
    server = rows.column_at(link, "mcp", "server")
    for event_id in link["links"]:
        db.execute("REPLACE INTO links VALUES (?, ?, ?, ?)", (ascii(event_id), seq, call, server))


def _add_session(db: sqlite3.Connection, seq: int, event: Json) -> str:
    """Store the event's session. Return its id, or for a sub-agent its topmost parent's."""
    conversation = session = rows.column_at(event, "session", "id")
    if parent := rows.column_at(event, "session", "parent_id"):
        found = db.execute("SELECT conversation FROM sessions WHERE id = ?", (parent,)).fetchone()
        conversation = found[0] if found else parent
    db.execute(
        "INSERT INTO sessions VALUES (?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET seq = excluded.seq, title = ifnull(title, excluded.title)",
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


def _drop_expired(db: sqlite3.Connection, sizes: dict[str, int]) -> None:
    indexed = db.execute("SELECT name, offset, last_seq FROM files ORDER BY last_seq").fetchall()
    gone = next((at for at, (name, *_) in enumerate(indexed) if name in sizes), len(indexed))
    kept = indexed[gone:]
    names = [name for name, size in sizes.items() if size][: len(kept)]
    intact = names == [name for name, offset, _ in kept if offset <= sizes.get(name, 0)]
    if indexed and not (kept and intact):  # not a log that has merely grown and rotated
        db.execute("INSERT INTO words (words) VALUES ('delete-all')")
        for table in ("events", "lines", "tallies", "links", "sessions", "files"):
            db.execute(f"DELETE FROM {table}")
    elif gone:
        _drop_until(db, indexed[gone - 1][2])


def _drop_until(db: sqlite3.Connection, last: int) -> None:
    expired = "FROM lines JOIN events USING (id) WHERE lines.seq <= ?"
    slots = set()
    for id_, conversation, line in db.execute(f"SELECT id, conversation, line {expired}", (last,)):
        db.execute(
            "INSERT INTO words (words, rowid, facets, path, text) VALUES ('delete', ?, ?, ?, ?)",
            (id_, *rows.full_text(parse_event(line) or {}, conversation)),
        )
        slots.add(id_ // SLOT)
    db.execute(f"DELETE FROM events WHERE id IN (SELECT id {expired})", (last,))
    for table in ("lines", "links", "sessions"):
        db.execute(f"DELETE FROM {table} WHERE seq <= ?", (last,))
    db.execute("DELETE FROM files WHERE last_seq <= ?", (last,))
    _update_subtotals(db, slots)
