"""Builds the log's events for a tool call: before it runs, and from its result."""

import os

from handrail.credentials.labels import may_name_secret_file
from handrail.credentials.redaction import (
    REDACTED,
    labelled_values,
    mask_private_keys,
    redact,
    redact_lines,
)
from handrail.record import Json, dig, merged, text_at
from handrail.toolcalls import ToolCall, classify

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SEVERITIES = ("info", "low", "medium", "high", "critical")

_ACTIONS = {
    "command": "command.executed",
    "read": "file.read",
    "write": "file.modified",
    "mcp": "mcp.tool_invoked",
    "other": "tool.invoked",
}
_PATCH_OPERATIONS = {"add": "create", "delete": "delete"}
_WITHHELD = {"content": {"retention": "metadata", "included": False}}
_LABEL_LINES = 10  # how far above a hunk a secret's label may be


def intended(payload: Json) -> list[Json]:
    """Return what a call would do, unredacted: one event, or one for each file of a patch."""
    call = classify(payload)
    base = _call_event(call, payload)
    return [merged(base, file) for file in _patched_files(call)] or [base]


def invoked(payload: Json) -> Json:
    """Return the event for a call that is about to run."""
    call = classify(payload)
    files = _patched_files(call)
    head = event("tool.invoked", "Tool invocation observed") | {"phase": "pre-tool"}
    return merged(_logged_call(call, payload), files[0] if len(files) == 1 else {}, head)


def completed(payload: Json) -> list[Json]:
    """Return the events for a call's result."""
    call = classify(payload)
    base = _logged_call(call, payload) | {"phase": "post-tool"}
    response, workspace = payload.get("tool_response"), text_at(payload, "working_dir")
    if call.kind == "command":
        base = merged(base, _command_result(call, payload))
    if str(dig(response, "is_error")).lower() == "true":
        base = merged(base, event("tool.failed", "Tool execution failed", "high"))
        base["error"] = {"type": "tool_error"}
        base.get("file", {}).pop("operation", None)  # a failed edit is not an edit
        return [base if "command" in base else merged(base, _result(call, payload))]
    if call.kind == "write":
        return [merged(base, edit) for edit in _edits(call, response, workspace)]
    if call.kind in ("read", "mcp"):
        return [merged(base, _result(call, payload))]
    return [base]


def redactor(whole: Json, known: tuple[str, ...] = ()) -> "Callable[[str], str]":
    """Return the function that redacts the strings of an event, given secrets that are `known`."""
    redacted: dict[str, str] = {}  # a cache, since an event repeats its workspace, command and path
    echo = text_at(whole, "command", "output") or text_at(whole, "policy", "reason")
    if echo and (given := labelled_values(text_at(whole, "command", "command"))):
        redacted[echo] = redact(echo, known + given)  # `TOKEN=…; echo $TOKEN`, or a quoted part

    def redact_once(text: str) -> str:
        if text not in redacted:
            redacted[text] = redact(text, known)
        return redacted[text]

    return redact_once


def event(action: str, message: str, severity: str = "info") -> Json:
    kind = {"kind": "agent_runtime", "action": action, "category": action.partition(".")[0]}
    return {"event": kind, "severity": severity, "message": message}


def text_of(content: object) -> str:
    """Return the text parts of a message or result. Images are dropped."""
    if isinstance(content, list):
        return "".join(text_at(part, "text") for part in content)
    return content if isinstance(content, str) else ""


def _call_event(call: ToolCall, payload: Json) -> Json:
    base = event(_ACTIONS[call.kind], "Tool execution observed") | {"tool": {"name": call.name}}
    if call.kind == "mcp":
        tool = text_at(payload, "tool_response", "tool_name") or call.name
        return merged(base, _mcp(tool, _mcp_arguments(payload)))
    if call.kind == "command":
        fields = {"tool": {"command": call.command}, "command": {"command": call.command}}
        return merged(base, {"message": "Shell command executed"}, fields)
    return merged(base, _file(call.path, "read" if call.kind == "read" else call.operation))


def _mcp_arguments(payload: Json) -> object:
    arguments = payload.get("tool_input")
    return dig(arguments, "data") if dig(arguments, "kind") == "MCPToolAction" else arguments


def _logged_call(call: ToolCall, payload: Json) -> Json:
    """Like `_call_event`, without the text that an MCP tool is to write to a secret file."""
    base = _call_event(call, payload)
    if call.kind == "mcp" and may_name_secret_file(
        str(arguments := _mcp_arguments(payload)).lower()
    ):
        from handrail.record.secret_reads import secret_paths

        if paths := secret_paths(arguments, text_at(payload, "working_dir")):
            base["gen_ai"]["tool"]["call"]["arguments"] = _only(paths, arguments)
    return base


def _only(kept: list[str], value: object) -> object:
    """Copy JSON with every string redacted but the `kept` ones."""
    if isinstance(value, dict):
        return {key: _only(kept, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_only(kept, item) for item in value]
    return REDACTED if isinstance(value, str) and value not in kept else value


def _mcp(tool: str, arguments: object) -> Json:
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


def _patched_files(call: ToolCall) -> list[Json]:
    if not call.is_patch:
        return []
    files = []
    previous_path = ""
    for operation, path in call.files:
        files.append(_file(path, operation, previous_path if operation == "move" else ""))
        previous_path = path
    return files


def _command_result(call: ToolCall, payload: Json) -> Json:
    from handrail.record.secret_reads import shows_secret_file

    code = dig(payload, "tool_response", "exit_code")
    result = {"command": {"exit_code": code if isinstance(code, int) else None}}
    if shows_secret_file(call.command, payload):
        return merged(result, _WITHHELD)
    return merged(result, {"command": {"output": _output(payload)}})


def _result(call: ToolCall, payload: Json) -> Json:
    from handrail.record.secret_reads import any_secret, secret_paths

    workspace = text_at(payload, "working_dir")
    if call.kind == "mcp":
        is_secret = bool(secret_paths(_mcp_arguments(payload), workspace))
    else:
        paths = [path for operation, path in call.files if operation != "list"]
        is_secret = any_secret([call.path, *paths], workspace)
    return _WITHHELD if is_secret else {"gen_ai": {"tool": {"call": {"result": _output(payload)}}}}


def _output(payload: Json) -> str:
    text = text_of(dig(payload, "tool_response", "content"))
    if not may_name_secret_file(text.lower()):
        return text
    from handrail.record.secret_lines import redact_file_lines

    return redact_file_lines(text)


def _edits(call: ToolCall, response: object, workspace: str) -> list[Json]:
    """Describe each changed file from what the tool says it did, never from what it was asked."""
    changes = dig(response, "commit", "changes")
    if not (isinstance(changes, dict) and changes):
        operation = call.operation
        if isinstance(is_new := dig(response, "is_new_file"), bool):
            operation = "create" if is_new else "modify"
        return [_with_diff(_file(call.path, operation), response, workspace)]
    edits = []
    for path, change in changes.items():
        if moved := text_at(change, "move_path"):
            file = _file(moved, "move", previous_path=path)
        else:
            file = _file(path, _PATCH_OPERATIONS.get(text_at(change, "type"), "modify"))
        edits.append(_with_diff(file, change, workspace))
    return edits


def _with_diff(edit: Json, change: object, workspace: str) -> Json:
    from handrail.record.secret_reads import any_secret

    path, operation = edit["file"]["path"], edit["file"]["operation"]
    source = edit["file"]["previous_path"] or path
    if any_secret([path, source], workspace):
        return merged(edit, _WITHHELD)
    old, new = text_at(change, "old_content"), text_at(change, "new_content")
    if old == new or "\0" in old or "\0" in new:
        return edit
    root = workspace.rstrip("/") + "/"
    old_name = "/dev/null" if operation == "create" else "a/" + source.removeprefix(root)
    new_name = "/dev/null" if operation == "delete" else "b/" + path.removeprefix(root)
    diff = f"--- {old_name}\n+++ {new_name}\n".replace("//", "/") + _redacted_hunks(old, new)
    return merged(edit, {"message": "File edit observed", "file": {"diff": diff}})


def _redacted_hunks(old: str, new: str) -> str:
    """Redact each side apart, since `+` and `-` lines would come between a label and its value."""
    from handrail.diff import find_changes, format_hunks, split_lines

    def redacted(lines: list[str], span: range) -> dict[int, str]:
        start = max(0, span.start - _LABEL_LINES)
        return dict(enumerate(split_lines(redact_lines("".join(lines[start : span.stop]))), start))

    changes = find_changes(split_lines(old), split_lines(new))
    before, after = split_lines(mask_private_keys(old)), split_lines(mask_private_keys(new))
    return format_hunks(changes, before, after, show=redacted)
