"""Breaks a tool call into the steps that rules judge, whichever tool it uses."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from handrail.guard.file_access import file_accesses
from handrail.guard.paths import Access, Kind, accesses
from handrail.guard.shell.state import Command
from handrail.guard.watchlist import Watchlist
from handrail.record import text_at
from handrail.shell.limits import MAX_PATHS, Budget
from handrail.toolcalls import classify

_ACCESS_KINDS: dict[str, tuple[Kind, ...]] = {
    "read": ("read",),
    "list": ("read",),
    "create": ("write",),
    "move": ("write",),  # The path is the destination.
    # These read too, because the tool's result quotes the file's old content.
    "modify": ("write", "read"),
    "delete": ("delete", "read"),
}


class Step(NamedTuple):
    """A command, one access to a file (by that command or by a tool), or a call to an MCP tool."""

    source: str
    command: Command | None = None
    access: Access | None = None
    mcp: tuple[str, ...] = ()  # The tool's names: bare, and with its server where known.
    names_only: bool = False  # The access lists a folder, and shows no file's content.


def steps(
    payload: Mapping[str, Any],
    workspace: str,
    cwd: str,
    environment: Mapping[str, str],
    watched: Sequence[str] = (),
) -> Iterator[Step]:
    """Yield a call's steps. A command starts in `cwd`, and a file tool in the workspace.

    `watched` holds the paths of users' rules, to look out for where a command takes many files.
    """
    call = classify(payload)
    if call.kind == "mcp":
        server = text_at(payload.get("metadata"), "mcp_server")
        yield Step(call.name, mcp=(call.name, f"{server}/{call.name}") if server else (call.name,))
    elif call.kind == "command":
        yield from _shell_steps(_sanitise(call.command), cwd, environment, watched)
    for operation, given in call.files:
        path = _sanitise(given)
        for kind in _ACCESS_KINDS[operation]:
            for access in accesses(kind, os.path.expanduser(path), workspace):
                yield Step(f"{call.name} {path}", access=access, names_only=operation == "list")


def _shell_steps(
    script: str, cwd: str, environment: Mapping[str, str], watched: Sequence[str]
) -> Iterator[Step]:
    from handrail.guard.shell.walker import commands  # File tools do without the parser.

    budget = Budget(MAX_PATHS, "paths")
    watchlist = Watchlist(watched)
    for command in commands(script, cwd, environment):
        yield Step(command.source, command)
        for access in file_accesses(command, watchlist):
            budget.spend()
            yield Step(command.source, command, access)


def _sanitise(text: str) -> str:
    """Remove the NULs and lone surrogates that JSON can hold and a path cannot."""
    return text.replace("\0", "").encode(errors="replace").decode()
