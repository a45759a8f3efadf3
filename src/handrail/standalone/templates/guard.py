#!/usr/bin/env python3
"""PreToolUse: keep the agent away from protected paths and commands.

It catches mistakes. A determined agent can spell a command in a way that no pattern foresees.
"""

from __future__ import annotations

import json
import os
import re
import sys
from fnmatch import fnmatchcase

# Each is tried on a path from the project's root, and on the file's name.
PROTECTED_PATHS = [".env", ".env.*", "*.pem", ".git/*"]
ALLOWED_PATHS = ["*.example", "*.sample"]
PROTECTED_COMMANDS = {
    r"\bgit\b[^;&|]*\spush\b[^;&|]*\s(--force(?!-)|-[a-z]*f\b|\+\w)": "a force push",
    r"\bgit\b[^;&|]*\sreset\b[^;&|]*\s--hard\b": "a hard reset",
}


def deny(what: str) -> None:
    print(f"This project does not allow {what}. Ask the user if it is needed.", file=sys.stderr)
    sys.exit(2)


def matches_any(patterns: list[str], path: str) -> bool:
    names = (os.path.relpath(path), os.path.relpath(os.path.realpath(path)), os.path.basename(path))
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


# A crash would exit with 1, which lets the call through.
sys.excepthook = lambda _kind, error, _trace: deny(f"a call that its hook cannot judge ({error!r})")

call = json.load(sys.stdin)
given = call["tool_input"] or {}
paths = [given.get("path"), given.get("file_path")]
paths += re.findall(r"(?m)^\*\*\* (?:\w+ File|Move to): [^\S\n]*(.*\S)", given.get("patch") or "")

if call["tool_name"] == "terminal":
    command = given.get("command") or ""
    for pattern, what in PROTECTED_COMMANDS.items():
        if re.search(pattern, command):
            deny(what)
    paths += re.findall(r"[\w./~-]+", command)

for path in filter(None, paths):
    if matches_any(PROTECTED_PATHS, path) and not matches_any(ALLOWED_PATHS, path):
        deny(f"touching {path}")
