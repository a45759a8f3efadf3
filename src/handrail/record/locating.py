"""Finds the folder in which OpenHands saves a conversation, which no hook payload names."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

_DEPTH = 3  # of a search below each place,
_BREADTH = 400  # and the most folders that it visits there
_SKIPPED = (".git", ".venv", "node_modules")


def usual_roots(started_in: str) -> list[str]:
    """Return where the CLI, Canvas and an agent server started in that folder save theirs."""
    named = map(os.environ.get, ("OPENHANDS_CONVERSATIONS_DIR", "OH_CONVERSATIONS_PATH"))
    moved = map(os.environ.get, ("OPENHANDS_PERSISTENCE_DIR", "OH_PERSISTENCE_DIR"))
    homes = [*filter(None, moved), "~/.openhands", "~/.openhands/agent-canvas", "workspace"]
    roots = [*filter(None, named), *(f"{home}/conversations" for home in homes)]
    return [os.path.abspath(os.path.join(started_in, os.path.expanduser(each))) for each in roots]


def find(session_id: str, near: str | None = None) -> str | None:
    """Look in the usual places. Given a workspace, also search where a program may have chosen."""
    program = f"/proc/{openhands_process()}/cwd"
    is_known = os.environ.get("OPENHANDS_SESSION_ID") and os.path.isdir(program)
    started_in = os.path.realpath(program) if is_known else near or "."
    tops = [started_in, near, os.path.dirname(near), os.path.expanduser("~")] if near else []
    tops += [os.environ.get("TMPDIR") or "/tmp"] if near else []
    name = session_id.replace("-", "")
    for roots in (usual_roots(started_in), *map(_folders_below, dict.fromkeys(tops))):
        for root in islice(roots, _BREADTH):
            if os.path.isfile(os.path.join(root, name, "base_state.json")):
                return os.path.join(root, name)
    return None


def openhands_process() -> int:
    """Return the id of the process whose shell runs this hook, or without /proc its group's."""
    with suppress(OSError), open(f"/proc/{os.getppid()}/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[1])
    return os.getpgrp()


def _folders_below(top: str) -> Iterator[str]:
    """Yield `top` and the user's own folders below it, the nearest first."""
    queue = deque([(top, 0)])
    while queue:
        folder, depth = queue.popleft()
        with suppress(OSError, ValueError):
            if os.stat(folder).st_uid == os.getuid():
                yield folder
            if depth < _DEPTH and len(queue) < _BREADTH:
                with os.scandir(folder) as entries:
                    inner = [each for each in entries if each.is_dir(follow_symlinks=False)]
                queue += ((each.path, depth + 1) for each in inner if each.name not in _SKIPPED)
