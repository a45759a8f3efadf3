"""Index which skills each request carried, and what a token of that request cost.

Many requests carry the same skills, so each distinct set is stored once, as JSON.
"""

import json
import math
import sqlite3

from handrail.audit.index import rows
from handrail.record import Json, dig
from handrail.text import BYTES_PER_TOKEN

SkillSet = dict[str, list[int]]  # by name: the tokens of its listing, and of its text

_KEYS = ", ".join(rows.DIMENSIONS)
# `listed` is the set in the system prompt, and `loaded` the one in the messages; 0 is empty.
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS skill_sets (
    id INTEGER PRIMARY KEY AUTOINCREMENT, skills UNIQUE, tokens, seq
);
CREATE TABLE IF NOT EXISTS carried (session PRIMARY KEY, seq, listed, loaded) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS skill_uses (
    listed, loaded, id, seq, {_KEYS}, starts, requests, price, unpriced,
    PRIMARY KEY (listed, loaded, id)
) WITHOUT ROWID;
"""
TABLES = ("skill_sets", "carried", "skill_uses")
# Typical prices of output, cache reads and cache writes, with plain input as 1.
_OUTPUT, _CACHE_READ, _CACHE_WRITE = 5, 0.1, 1.25


def add(db: sqlite3.Connection, id_: int, seq: int, keys: tuple[str, ...], event: Json) -> None:
    """Index an event if it lists or activates skills, or pays for requests that carry some."""
    requests = rows.number(event.get("agent_requests"))
    if not (requests or isinstance(event.get("skills"), list)):
        return
    session = rows.column_at(event, "session", "id")
    query = "SELECT listed, loaded FROM carried WHERE session = ?"
    listed, loaded = db.execute(query, (session,)).fetchone() or (0, 0)
    use: tuple[float, ...]
    if requests:
        if not (listed or loaded):
            return
        query = "UPDATE skill_sets SET seq = ? WHERE id IN (?, ?) RETURNING tokens"
        size = sum(tokens for [tokens] in db.execute(query, (seq, listed, loaded)))
        price = _token_price(event, size * requests)
        sets, use = (listed, loaded), (0, requests, (price or 0) * requests, price is None)
    elif dig(event, "event", "action") == "skill.listed":
        listed = _store(db, seq, _skills_of(event))
        sets, use = (listed, 0), (1, 0, 0, 0)
    else:
        new = _skills_of(event)
        loaded = _store(db, seq, skill_set(db, loaded) | new)
        sets, use = (0, _store(db, seq, new)), (1, 0, 0, 0)
    row = (*sets, id_, seq, *keys, *use)
    db.execute(f"INSERT INTO skill_uses VALUES ({', '.join('?' * len(row))})", row)
    db.execute("REPLACE INTO carried VALUES (?, ?, ?, ?)", (session, seq, listed, loaded))


def skill_set(db: sqlite3.Connection, id_: int) -> SkillSet:
    found = db.execute("SELECT skills FROM skill_sets WHERE id = ?", (id_,)).fetchone()
    return dict(json.loads(found[0])) if found else {}


def _store(db: sqlite3.Connection, seq: int, skills: SkillSet) -> int:
    [[id_]] = db.execute(
        "INSERT INTO skill_sets VALUES (NULL, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET seq = excluded.seq RETURNING id",
        (json.dumps(skills, sort_keys=True), sum(map(sum, skills.values())), seq),
    )
    return int(id_)


def _skills_of(event: Json) -> SkillSet:
    skills: SkillSet = {}
    for each in event["skills"]:
        sizes = skills.setdefault(rows.column_at(each, "name"), [0, 0])
        for at, part in enumerate(("listing_bytes", "text_bytes")):
            sizes[at] += math.ceil(rows.number(dig(each, part)) / BYTES_PER_TOKEN)
    return skills


def _token_price(event: Json, skill_tokens: float) -> float | None:
    """Estimate what one token that was sent cost. The skills never cost more than all of them."""
    plain, output, read, written, cost, unpriced = rows.measures(event)[-6:]
    sent = plain + read * _CACHE_READ + written * _CACHE_WRITE
    if unpriced or not sent:
        return None
    return cost * sent / (sent + output * _OUTPUT) / max(plain + read + written, skill_tokens)
