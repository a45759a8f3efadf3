"""Breaks a tool call into the steps that rules judge, whichever tool it uses."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from handrail.guard.effects import effects
from handrail.guard.paths import Access, Kind, accesses
from handrail.guard.shell.values import Command
from handrail.shell.limits import MAX_PATHS, Budget

_TERMINALS = ("terminal", "bash", "execute_bash")
_EDITORS = ("file_editor", "planning_file_editor", "str_replace_editor")
_PATCH_HEADERS: dict[str, tuple[Kind, ...]] = {
    "*** Add File": ("write",),
    "*** Move to": ("write",),
    # The tool answers with the file's old content.
    "*** Update File": ("write", "read"),
    "*** Delete File": ("delete", "read"),
}


class Step:
    """A command, one access to a file (by that command or by a tool), or a call to an MCP tool."""

    def __init__(
        self,
        source: str,
        command: Command | None = None,
        access: Access | None = None,
        mcp: tuple[str, ...] = (),  # The tool's names: bare, and with its server where known.
    ):
        self.source, self.command, self.access, self.mcp = source, command, access, mcp


def steps(
    payload: Mapping[str, Any], workspace: str, cwd: str, environment: Mapping[str, str]
) -> Iterator[Step]:
    tool = str(payload.get("tool_name"))
    arguments = _mapping(payload.get("tool_input"))
    if arguments.get("kind") == "MCPToolAction":
        server = _mapping(payload.get("metadata")).get("mcp_server")
        yield Step(tool, mcp=(tool, f"{server}/{tool}") if server else (tool,))
    elif tool.lower() in _TERMINALS:
        yield from _shell_steps(_text(arguments.get("command")), cwd, environment)
    else:
        for kind, path in _files(tool.lower(), arguments):
            found = accesses(kind, os.path.expanduser(path), workspace)
            yield from (Step(f"{tool} {path}", access=access) for access in found)


def _shell_steps(script: str, cwd: str, environment: Mapping[str, str]) -> Iterator[Step]:
    from handrail.guard.shell.walk import commands  # File tools do without the parser.

    budget = Budget(MAX_PATHS, "paths")
    for command in commands(script, cwd, environment):
        yield Step(command.source, command)
        for access in effects(command):
            budget.spend()
            yield Step(command.source, command, access)


def _files(tool: str, arguments: Mapping[str, Any]) -> Iterator[tuple[Kind, str]]:
    path = _text(arguments.get("file_path") or arguments.get("path"))
    if tool == "apply_patch":
        for line in _text(arguments.get("patch")).splitlines():
            header, _, name = line.partition(":")
            yield from ((kind, name.strip()) for kind in _PATCH_HEADERS.get(header, ()))
    elif tool in ("read_file", "grep") or (tool in _EDITORS and arguments.get("command") == "view"):
        yield "read", path
        if include := _text(arguments.get("include")):  # grep's filter on file names.
            yield "read", os.path.join(path, include)
    elif tool == "write_file" or (tool in _EDITORS and arguments.get("command") == "create"):
        yield "write", path
    elif tool == "edit" or tool in _EDITORS:
        yield "write", path
        yield "read", path  # The answer quotes the lines around the change.


def _text(value: object) -> str:
    """Without the NULs and lone surrogates that JSON can hold and a path cannot."""
    return str(value or "").replace("\0", "").encode(errors="replace").decode()


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
