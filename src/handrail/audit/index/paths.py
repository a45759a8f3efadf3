"""Turn the path or glob that a user searches for into a condition on events."""

import os
import re
import sqlite3
from functools import lru_cache, partial
from itertools import islice

from handrail.formats.globs import expand_braces, glob_matches

_BRACKETS = re.compile(r"\[+[^]/]+\]+")
_WILDCARD = re.compile(r"[*?]|\{[^{}]*,")
# SQLite's `*` crosses folders, so with one for each of these it finds a superset, quickly.
_VARIABLE = re.compile(r"(\*\*/|[*[]*\[[^]]*\]|[*[]|\{.*\})+")
_MAX_ALTERNATIVES = 64


def path_condition(db: sqlite3.Connection, wanted: str) -> tuple[str, str, dict[str, str]]:
    """Return words that every match holds, the SQL and its values. A move has both its paths."""
    path = os.path.normpath(os.path.expanduser(wanted.replace("\0", "\ufffd")))
    if path.split("/")[0] in (".", ".."):
        path = os.path.abspath(path)
    names = {each for each in _BRACKETS.findall(path) if _is_recorded(db, each)}
    test = "instr('/' || {0} || '/', :path)"
    words, values = path, {"path": f"/{path.strip('/')}/".replace("//", "/")}
    if _WILDCARD.search(path) or not names.issuperset(_BRACKETS.findall(path)):
        glob = path if path.startswith("/") else f"**/{path}"
        exact = _BRACKETS.sub(
            lambda each: each[0].replace("[", "[[]") if each[0] in names else each[0], glob
        )
        matches = lru_cache(2**16)(partial(_matches, exact, values["path"]))
        db.create_function("matches", 1, matches, deterministic=True)
        test = "({0} GLOB :rough AND matches({0}))"
        words, values = "", {"rough": _VARIABLE.sub("*", f"{glob}*")}
    return words, f"({test.format('events.path')} OR {test.format('previous_path')})", values


def _is_recorded(db: sqlite3.Connection, brackets: str) -> bool:
    """Return whether `[id]`, say, is part of a name, and so no class of characters."""
    query = """
        SELECT 1 FROM events INDEXED BY paths
        WHERE path NOT NULL AND (instr(path, :text) OR instr(previous_path, :text))"""
    return bool(db.execute(query, {"text": brackets}).fetchone())


def _matches(glob: str, literal: str, path: str) -> bool:
    """Return whether the glob matches the file, or a folder that holds it."""
    if literal in f"/{path}/":  # a name may itself look like a glob, as `{a,b}.txt` does
        return True
    globs = islice(expand_braces(glob), _MAX_ALTERNATIVES)
    return any(glob_matches(f"{each}/**", f"{path}/", classes=True) for each in globs)
