"""The fields of a log event that say where, when and by whom an event was seen."""

import os
import sys
import time

from handrail.record import Json, merged

_RUN_FIELDS = (
    *("provider", "run_id", "run_attempt", "workflow", "job", "event_name", "commit"),
    *("repository", "branch", "pr", "pr_number", "actor"),
)


def envelope(harness: str, method: str, session_id: str, workspace: str, *extra: Json) -> Json:
    """Return the fields that every event carries, merged with any `extra` ones."""
    origin = setting("ORIGIN")
    run = {field: setting("RUN_" + field.removeprefix("run_").upper()) for field in _RUN_FIELDS}
    fields = {
        "vendor": "handrail",
        "product": "handrail",
        "schema_version": "1.0",
        "event": {"fidelity": "observed"},
        "endpoint": {"hostname": os.uname().nodename, "os": sys.platform},
        "user": {"name": os.environ.get("USER") or os.environ.get("LOGNAME")},
        "harness": {"name": harness, "collection_method": method},
        "origin": origin if origin in ("local", "cloud", "ci") else None,
        "run": run,
        "session": {"id": session_id, "working_directory": workspace},
        "repository": workspace,
        "branch": None if setting("DISABLE_GIT_METADATA") == "1" else _branch(workspace),
    }
    return merged(fields, *extra)


def setting(name: str) -> str | None:
    """Return `$HANDRAIL_name`, or else `$BEACON_name`, so that a Beacon set-up carries over."""
    return os.environ.get(f"HANDRAIL_{name}") or os.environ.get(f"BEACON_{name}")


def timestamp(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, 1_000_000_000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{fraction:09d}Z"


def _branch(folder: str) -> str | None:
    """Read the branch from git's files, since running git would take longer than the hook."""
    while not os.path.exists(git := os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    if link := _first_line(git):  # a worktree or a submodule
        git = os.path.join(folder, link.removeprefix("gitdir: "))
    return _first_line(os.path.join(git, "HEAD")).partition("ref: refs/heads/")[2]


def _first_line(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, "rb") as file:
        return file.readline(4096).decode(errors="replace").strip()
