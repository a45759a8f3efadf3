"""The taxonomy: what a tool call is, and what it did."""

import os

from handrail.credentials.redaction import is_secret_file
from handrail.record import Json, dig, merged, text_at

SEVERITIES = ("info", "low", "medium", "high", "critical")

_EDITORS = ("file_editor", "planning_file_editor", "str_replace_editor")
_EDITOR_OPERATIONS = {
    "view": "read",
    "create": "create",
    **dict.fromkeys(("str_replace", "insert", "undo_edit"), "modify"),
}
_TOOL_OPERATIONS = {
    **dict.fromkeys(("read_file", "list_directory", "glob", "grep"), "read"),
    "write_file": "create",
    **dict.fromkeys(("edit", "apply_patch"), "modify"),
}
_PATH_KEYS = ("file_path", "path", "dir_path", "search_path")
_PATCH_HEADERS = {
    "*** Add File": "create",
    "*** Update File": "modify",
    "*** Delete File": "delete",
}
_PATCH_OPERATIONS = {"add": "create", "delete": "delete"}


def intended(payload: Json) -> list[Json]:
    """What a call would do, unredacted and without envelope: one event, or one a patched file."""
    call = _call(payload)
    if _is_patch(payload, call):
        files = _patch_targets(text_at(payload, "tool_input", "patch"))
        return [merged(call, file) for file in files] or [call]
    return [call]


def invoked(payload: Json) -> Json:
    """The event for a call that is about to run."""
    calls = intended(payload)
    call = calls[0] if len(calls) == 1 else _call(payload)
    return merged(call, event("tool.invoked", "Tool invocation observed"), {"phase": "pre-tool"})


def completed(payload: Json) -> list[Json]:
    """The events for a call's result."""
    call = merged(_call(payload), {"phase": "post-tool"})
    response = payload.get("tool_response")
    action = call["event"]["action"]
    if action == "command.executed":
        code = dig(response, "exit_code")
        result = {"exit_code": code if isinstance(code, int) else None}
        call = merged(call, {"command": {**result, "output": text_of(dig(response, "content"))}})
    if str(dig(response, "is_error")).lower() == "true":
        return [_failed(call, response)]
    if action == "file.modified":
        return [merged(call, edit) for edit in _edits(payload, call)]
    if action in ("file.read", "mcp.tool_invoked"):
        return [_with_result(call, response)]
    return [call]


def event(action: str, message: str, severity: str = "info") -> Json:
    kind = {"kind": "agent_runtime", "action": action, "category": action.partition(".")[0]}
    return {"event": kind, "severity": severity, "message": message}


def text_of(content: object) -> str:
    """The text parts of a message or result. Images are dropped."""
    if isinstance(content, list):
        return "".join(text_at(part, "text") for part in content)
    return content if isinstance(content, str) else ""


def _classify(name: str, arguments: object, response: object) -> tuple[str, str | None]:
    """The action and the file operation. The first match wins."""
    if dig(response, "kind") == "MCPToolObservation" or dig(arguments, "kind") == "MCPToolAction":
        return "mcp.tool_invoked", None
    if name in _EDITORS:
        command = text_at(arguments, "command") or text_at(response, "command")
        operation = _EDITOR_OPERATIONS.get(command)
    else:
        operation = _TOOL_OPERATIONS.get(name)
    if operation:
        return "file.read" if operation == "read" else "file.modified", operation
    if "mcp" in name:
        return "mcp.tool_invoked", None
    if (
        name in ("bash", "execute_bash")
        or "shell" in name
        or "terminal" in name
        or "command" in name
    ):
        return "command.executed", None
    return ("file.read", "read") if "read" in name else ("tool.invoked", None)


def _call(payload: Json) -> Json:
    name = text_at(payload, "tool_name")
    arguments, response = payload.get("tool_input"), payload.get("tool_response")
    action, operation = _classify(name.lower(), arguments, response)
    call = merged(event(action, "Tool execution observed"), {"tool": {"name": name}})
    if action == "mcp.tool_invoked":
        return merged(call, _mcp(text_at(response, "tool_name") or name, arguments))
    if action == "command.executed":
        command = text_at(arguments, "command") or text_at(response, "command")
        fields = {"tool": {"command": command}, "command": {"command": command}}
        return merged(call, {"message": "Shell command executed"}, fields)
    paths = (text_at(source, key) for source in (response, arguments) for key in _PATH_KEYS)
    return merged(call, _file(next(filter(None, paths), ""), operation))


def _mcp(tool: str, arguments: object) -> Json:
    if isinstance(arguments, dict) and arguments.get("kind") == "MCPToolAction":
        arguments = arguments.get("data")
    server = tool.split("__")[1] if tool.startswith("mcp__") else None
    return {
        "mcp": {"server": server, "tool": tool, "method": {"name": "tools/call"}},
        "gen_ai": {
            "operation": {"name": "execute_tool"},
            "tool": {"name": tool, "call": {"arguments": arguments}},
        },
    }


def _file(path: str, operation: str | None, previous_path: str = "") -> Json:
    language = os.path.splitext(path)[1][1:].lower()
    file = {"path": path, "operation": operation, "language": language}
    return {"tool": {"path": path}, "file": {**file, "previous_path": previous_path}}


def _failed(call: Json, response: object) -> Json:
    failure = merged(call, event("tool.failed", "Tool execution failed", "high"))
    failure["error"] = {"type": "tool_error"}
    failure.get("file", {}).pop("operation", None)  # a failed edit is not an edit
    return failure if "command" in call else _with_result(failure, response)


def _with_result(call: Json, response: object) -> Json:
    if is_secret_file(text_at(call, "file", "path")):
        return merged(call, _withheld())
    result = text_of(dig(response, "content"))
    return merged(call, {"gen_ai": {"tool": {"call": {"result": result}}}})


def _withheld() -> Json:
    return {"content": {"retention": "metadata", "included": False}}


def _is_patch(payload: Json, call: Json) -> bool:
    return text_at(payload, "tool_name").lower() == "apply_patch" and "mcp" not in call


def _patch_targets(patch: str) -> list[Json]:
    targets: list[Json] = []
    for line in patch.split("\n"):
        header, _, path = line.rstrip().partition(": ")
        if header in _PATCH_HEADERS:
            targets.append(_file(path, _PATCH_HEADERS[header]))
        elif header == "*** Move to" and targets:
            targets.append(_file(path, "move", targets[-1]["file"]["path"]))
    return targets


def _edits(payload: Json, call: Json) -> list[Json]:
    """Built from what the tool says it did, never from what it was asked to do."""
    response, workspace = payload.get("tool_response"), text_at(payload, "working_dir")
    changes = dig(response, "commit", "changes")
    if not (isinstance(changes, dict) and changes):
        operation = call["file"]["operation"]
        if isinstance(is_new := dig(response, "is_new_file"), bool):
            operation = "create" if is_new else "modify"
        return [_with_diff(_file(text_at(call, "file", "path"), operation), response, workspace)]
    edits = []
    for path, change in changes.items():
        if moved := text_at(change, "move_path"):
            file = _file(moved, "move", path)
        else:
            file = _file(path, _PATCH_OPERATIONS.get(text_at(change, "type"), "modify"))
        edits.append(_with_diff(file, change, workspace))
    return edits


def _with_diff(edit: Json, change: object, workspace: str) -> Json:
    from handrail.record.diffs import unified

    path, operation = edit["file"]["path"], edit["file"]["operation"]
    source = edit["file"]["previous_path"] or path
    if is_secret_file(path) or is_secret_file(source):
        return merged(edit, _withheld())
    old, new = text_at(change, "old_content"), text_at(change, "new_content")
    if "\0" in old or "\0" in new:
        return edit
    inside = workspace.rstrip("/") + "/"
    old_name = "/dev/null" if operation == "create" else "a/" + source.removeprefix(inside)
    new_name = "/dev/null" if operation == "delete" else "b/" + path.removeprefix(inside)
    diff = unified(old, new, old_name.replace("//", "/"), new_name.replace("//", "/"))
    return merged(edit, {"message": "File edit observed", "file": {"diff": diff}}) if diff else edit
