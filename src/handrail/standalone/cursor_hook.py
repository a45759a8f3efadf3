"""Runs a Cursor hook, unchanged, as a Claude Code hook; claude_hook.py takes it from there.

    python3 cursor_hook.py [--matcher PATTERN] [--fail-closed] [--loop-limit N] EVENT COMMAND

Handrail copies this file into projects, so it needs nothing but Python 3.8.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any

TOOLS = {"Bash": "Shell", "Edit": "Write"}
PERMISSION_EVENTS = ("preToolUse", "beforeShellExecution", "beforeMCPExecution", "beforeReadFile")


def payload(event: str, claude: dict[str, Any]) -> dict[str, Any]:
    """Return Cursor's payload. Each event reads a few of these fields and ignores the rest."""
    tool, given = claude.get("tool_name") or "", claude.get("tool_input") or {}
    output = (claude.get("tool_response") or {}).get("stdout")
    sent = {
        "hook_event_name": event,
        "conversation_id": claude["session_id"],
        "generation_id": claude["session_id"],
        "session_id": claude["session_id"],
        "workspace_roots": [claude["cwd"]],
        "cwd": claude["cwd"],
        "prompt": claude.get("prompt"),
        "tool_name": re.sub("^mcp__.*?__", "MCP:", TOOLS.get(tool, tool)) or None,
        "tool_input": given or None,
        "tool_use_id": claude.get("tool_use_id"),
        "tool_output": output,
        "command": given.get("command"),
        "output": output,
        "file_path": given.get("file_path"),
    }
    if event.endswith("MCPExecution"):
        name = tool.split("__", 2)[-1]
        sent.update(tool_name=name, tool_input=json.dumps(given), result_json=json.dumps(output))
    elif event == "afterFileEdit":
        new = given.get("new_string", given.get("content"))
        sent["edits"] = [{"old_string": given.get("old_string", ""), "new_string": new}]
    elif event == "beforeReadFile":
        sent["content"] = ""
        with suppress(OSError), open(given["file_path"], errors="replace") as stream:
            sent["content"] = stream.read(10_000_000)
    elif event == "stop":
        sent.update(status="completed", loop_count=claude.get("stop_denials", 0))
    return {name: value for name, value in sent.items() if value is not None}


def reply(sent: dict[str, Any], answer: dict[str, Any], loop_limit: float) -> dict[str, Any]:
    if sent["hook_event_name"] == "stop":
        message = answer.get("followup_message") if sent["loop_count"] < loop_limit else None
        return {"decision": "block", "reason": message} if message else {}
    messages = ("agent_message", "agentMessage", "user_message", "userMessage", "reason")
    decision = answer.get("permission") or answer.get("decision")
    return {
        "permissionDecision": "deny" if answer.get("continue") is False else decision,
        "reason": next(filter(None, map(answer.get, messages)), None),
        "additionalContext": answer.get("additional_context"),
        "updatedInput": answer.get("updated_input"),
        "hookSpecificOutput": answer.get("hookSpecificOutput"),  # Cursor reads Claude Code's too
    }


def is_valid(answer: Any) -> bool:
    permissions = (None, "allow", "deny", "ask")
    return isinstance(answer, dict) and answer.get("permission") in permissions


def main() -> int:
    parser = argparse.ArgumentParser(description="Run a Cursor hook as a Claude Code hook.")
    parser.add_argument("--matcher", default="")
    parser.add_argument("--fail-closed", action="store_true")
    parser.add_argument("--loop-limit", type=float, default=5, help="follow-ups in a row, or inf")
    parser.add_argument("event")
    parser.add_argument("command")
    options = parser.parse_args()
    sent = payload(options.event, json.loads(sys.stdin.buffer.read()))
    subject = sent.get("command" if "Shell" in options.event else "tool_name")
    names = (subject, f"MCP:{subject}") if "MCP" in options.event else (subject,)
    if subject and not any(re.search(options.matcher, str(name)) for name in names):
        return 0

    variables = {**os.environ, "CURSOR_PROJECT_DIR": sent["cwd"]}
    if "CLAUDE_PLUGIN_ROOT" in variables:
        variables["CURSOR_PLUGIN_ROOT"] = variables["CLAUDE_PLUGIN_ROOT"]
    with tempfile.TemporaryFile() as stdout:  # not a pipe, which a lingering child would hold open
        data = json.dumps(sent).encode()
        done = subprocess.run(options.command, shell=True, input=data, stdout=stdout, env=variables)
        stdout.seek(0)
        output = stdout.read().strip()
    answer = None
    with suppress(ValueError):
        answer = json.loads(output)
    print(json.dumps(reply(sent, answer if isinstance(answer, dict) else {}, options.loop_limit)))
    status = done.returncode if done.returncode >= 0 else 128 - done.returncode  # as a shell does
    is_strict = options.fail_closed or (output and options.event in PERMISSION_EVENTS)
    if status == 0 and is_strict and not is_valid(answer):
        print("A hook that must pass gave no valid reply.", file=sys.stderr)
        return 2
    return 2 if options.fail_closed and status else status


if __name__ == "__main__":
    sys.exit(main())
