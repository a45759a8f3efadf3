"""Building the hook payload that OpenHands would send for a test case."""

import os
import uuid
from pathlib import Path
from typing import Any

from handrail.check.testing.cases import Case
from handrail.config.runtimes import Runtime
from handrail.hooks.payloads import Payload, payload, tool_response
from handrail.toolcalls import names

# Hooks see every argument, with the defaults filled in.
_DEFAULTS: dict[str, dict[str, Any]] = {
    names.TERMINAL: {"command": "", "is_input": False, "timeout": None, "reset": False},
    names.FILE_EDITOR: dict.fromkeys(
        ("command", "path", "file_text", "old_str", "new_str", "insert_line", "view_range")
    ),
    names.TASK: {"description": None, "prompt": None, "subagent_type": "general-purpose"}
    | {"resume": None, "max_turns": None},
    names.TASK_TRACKER: {"command": "view", "task_list": []},
    names.GLOB: dict.fromkeys(("pattern", "path")),
    names.GREP: dict.fromkeys(("pattern", "path", "include")),
    names.READ_FILE: dict.fromkeys(("file_path", "offset", "limit")),
    names.EDIT: {"file_path": None, "old_string": None, "new_string": None}
    | {"expected_replacements": 1},
    names.LIST_DIRECTORY: {"dir_path": ".", "recursive": False},
}


def payload_for(case: Case, root: Path, runtime: Runtime) -> Payload:
    session = str(uuid.uuid4())
    if case.tool is None:
        return payload(case.event, session, root, message=case.prompt)
    if case.tool in runtime.tools:
        kind = case.tool.title().replace("_", "")
        arguments = _DEFAULTS.get(case.tool, {}) | dict(case.arguments)
    else:
        kind, arguments = "MCPTool", {"data": dict(case.arguments)}
    if case.tool == names.FILE_EDITOR and isinstance(arguments["path"], str):
        # The tool takes only absolute paths.
        arguments["path"] = str(root / os.path.expanduser(arguments["path"]))
    response = None
    if case.event == "PostToolUse":
        response = tool_response(kind, case.output, **_response_fields(case.tool, kind, arguments))
    action = {**arguments, "kind": f"{kind}Action"}
    return payload(
        case.event, session, root, tool_name=case.tool, tool_input=action, tool_response=response
    )


def _response_fields(tool: str, kind: str, arguments: dict[str, Any]) -> dict[str, Any]:
    if tool == names.TERMINAL:
        return {"command": arguments["command"], "exit_code": 0, "timeout": False}
    if tool == names.FILE_EDITOR:
        return {"command": arguments["command"], "path": arguments["path"]}
    return {"tool_name": tool} if kind == "MCPTool" else {}
