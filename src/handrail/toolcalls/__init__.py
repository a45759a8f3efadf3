"""Classifies a tool call for the log and the guard alike: its kind, its command and its files."""

import os

from handrail.toolcalls import names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Literal

    Kind = Literal["command", "read", "write", "mcp", "other"]
    Operation = Literal["read", "list", "create", "modify", "delete", "move"]

_PATH_KEYS = ("file_path", "path", "dir_path", "search_path")
_EDITOR_OPERATIONS: "dict[str, Operation]" = {
    "view": "read",
    "create": "create",
    **dict.fromkeys(("str_replace", "insert", "undo_edit"), "modify"),
}
_TOOL_OPERATIONS: "dict[str, Operation]" = {
    **dict.fromkeys((names.READ_FILE, names.GREP), "read"),
    **dict.fromkeys((names.LIST_DIRECTORY, names.GLOB), "list"),
    **dict.fromkeys((names.EDIT, names.APPLY_PATCH), "modify"),
    names.WRITE_FILE: "create",
}
_PATCH_HEADERS: "dict[str, Operation]" = {
    "*** Add File": "create",
    "*** Update File": "modify",
    "*** Delete File": "delete",
    "*** Move to": "move",  # the new name of the file in the header before it
}


class ToolCall:
    """What a call does. A plain class, because the hook cannot afford to import `dataclasses`."""

    def __init__(self, name: str, kind: "Kind", operation: "Operation | None" = None) -> None:
        self.name = name
        self.kind = kind
        self.operation = operation  # None unless it reads or writes
        self.command = ""
        self.path = ""  # the main one: from the result if there is one, else from the arguments
        self.files: list[tuple[Operation, str]] = []  # all that it may touch, spelled as given
        self.is_patch = kind == "write" and name.lower() == names.APPLY_PATCH


def classify(payload: "Mapping[str, object]") -> ToolCall:
    """Classify the call in a PreToolUse or PostToolUse payload, whose fields may have any type."""
    name = _text(payload, "tool_name")
    arguments, response = payload.get("tool_input"), payload.get("tool_response")
    kinds = (_text(arguments, "kind"), _text(response, "kind"))
    if "MCPToolAction" in kinds or "MCPToolObservation" in kinds:
        return ToolCall(name, "mcp")
    tool = name.lower()
    command = _text(arguments, "command") or _text(response, "command")
    call = ToolCall(name, *_kind_and_operation(tool, command))
    if call.kind == "command":
        call.command = command
    elif call.kind != "mcp":
        given = [_text(source, key) for source in (response, arguments) for key in _PATH_KEYS]
        paths = list(dict.fromkeys(filter(None, given)))
        call.path = paths[0] if paths else ""
        if call.is_patch:
            headers = map(patch_header, _text(arguments, "patch").split("\n"))
            call.files = [header for header in headers if header]
        elif call.operation or tool in names.EDITORS:  # assume that an unknown command edits
            touched = _touched_paths(tool, paths, arguments)
            call.files = [(call.operation or "modify", path) for path in touched]
    return call


def patch_header(line: str) -> "tuple[Operation, str] | None":
    """Return the operation and the path if this line of an `apply_patch` patch names a file."""
    header, _, path = line.partition(": ")
    return (_PATCH_HEADERS[header], path.strip()) if path and header in _PATCH_HEADERS else None


def _kind_and_operation(tool: str, command: str) -> "tuple[Kind, Operation | None]":
    """Known tools go by the tables, and any other by the words in its name."""
    is_editor = tool in names.EDITORS
    if operation := _EDITOR_OPERATIONS.get(command) if is_editor else _TOOL_OPERATIONS.get(tool):
        return "read" if operation in ("read", "list") else "write", operation
    if "mcp" in tool:
        return "mcp", None
    is_terminal = names.openhands_name(tool) == names.TERMINAL
    if is_terminal or "shell" in tool or "terminal" in tool or "command" in tool:
        return "command", None
    return ("read", "read") if "read" in tool else ("other", None)


def _touched_paths(tool: str, paths: list[str], arguments: object) -> list[str]:
    """Add what a search's pattern singles out. With no path, a search starts in the workspace."""
    if tool not in (names.GREP, names.GLOB, names.LIST_DIRECTORY):
        return paths
    below = _text(arguments, "include")  # grep's filter on file names
    if tool == names.GLOB:
        below = _text(arguments, "pattern")
        wildcards = [below.index(wildcard) for wildcard in "*?[{" if wildcard in below]
        if wildcards:
            below = os.path.dirname(below[: min(wildcards)])
    narrowed = [os.path.join(path, below) for path in paths or [""]] if below else []
    return (paths or ["."]) + narrowed


def _text(fields: object, key: str) -> str:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, str) else ""
