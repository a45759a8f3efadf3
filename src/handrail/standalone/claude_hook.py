"""Runs a Claude Code hook, unchanged, as an OpenHands hook.

    python3 claude_hook.py [--matcher Bash] [--plugin-root DIR] [--fail-closed SECONDS] COMMAND

Handrail copies this file into projects and also imports it, so it needs nothing but Python 3.8.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    Json = dict[str, Any]

# OpenHands tool, or tool and command -> Claude Code's tool, and {its field: OpenHands' field}.
_EDIT = {"file_path": "path", "old_string": "old_str", "new_string": "new_str"}
_SEARCH = {"pattern": "pattern", "path": "path"}
_TASK = {name: name for name in ("description", "prompt", "subagent_type")}
TOOLS = {
    "terminal": ("Bash", {"command": "command"}),
    "file_editor view": ("Read", {"file_path": "path"}),
    "file_editor create": ("Write", {"file_path": "path", "content": "file_text"}),
    "file_editor": ("Edit", _EDIT),
    "read_file": ("Read", {"file_path": "file_path"}),
    "write_file": ("Write", {"file_path": "file_path", "content": "content"}),
    "edit": ("Edit", {name: name for name in _EDIT}),
    "list_directory": ("LS", {"path": "dir_path"}),
    "glob": ("Glob", _SEARCH),
    "grep": ("Grep", {**_SEARCH, "glob": "include"}),
    "task": ("Task", _TASK),
    "task_tracker": ("TodoWrite", {"todos": "task_list"}),
    "invoke_skill": ("Skill", {"skill": "name"}),
    "browser_navigate": ("WebFetch", {"url": "url"}),
}
_PATCHED_FILE = re.compile(r"^\s*\*\*\* (Add|Update|Delete) File: (.+?)\s*$", re.MULTILINE)
_ROOT = r"\$(?:\{CLAUDE_(?:PROJECT_DIR|PLUGIN_ROOT)\}|CLAUDE_(?:PROJECT_DIR|PLUGIN_ROOT)\b)"
_TIMED_OUT = 124  # as timeout(1) exits


def matches(matcher: str, name: str) -> bool:
    """Match as Claude Code does: everything, a list of exact names, or a pattern found anywhere."""
    names = (name, "Agent") if name == "Task" else (name,)
    if matcher in ("", "*"):
        return True
    if re.fullmatch(r"[\w|, -]+", matcher):
        return any(part.strip() in names for part in re.split("[|,]", matcher))
    try:
        return any(re.search(matcher, name) for name in names)
    except re.error:
        return False


def payloads(
    payload: Json, matcher: str, *, servers: Sequence[str] = (), stop_hook_active: bool = False
) -> list[Json]:
    """Return the hook's input for each run: none if it does not match, several for a patch."""
    event = payload["event_type"]
    common = {
        **payload,
        "hook_event_name": event,
        "cwd": payload["working_dir"],
        "transcript_path": os.devnull,
        "permission_mode": "default",
    }
    if event == "SessionStart":
        return [{**common, "source": "startup"}] if matches(matcher, "startup") else []
    if event == "SessionEnd":
        return [{**common, "reason": "other"}] if matches(matcher, "other") else []
    if event == "UserPromptSubmit":
        return [{**common, "prompt": payload["message"]}]
    if event == "Stop":
        said = _last_message(str(payload["session_id"]))
        return [{**common, "stop_hook_active": stop_hook_active, "last_assistant_message": said}]

    response = payload.get("tool_response")
    if response and response.get("is_error"):
        return []  # Claude Code calls PostToolUse only after a success
    found = []
    for name, arguments in _calls(payload, matcher, servers):
        if matches(matcher, name):
            if isinstance(arguments.get("file_path"), str):
                path = os.path.join(common["cwd"], arguments["file_path"])
                arguments["file_path"] = os.path.normpath(path)
            result = _response(response, arguments) if response else response
            call = {"tool_name": name, "tool_input": arguments, "tool_response": result}
            # OpenHands sends no id, so a call has one that is the same before and after it runs.
            identity = json.dumps([payload.get("session_id"), name, arguments], sort_keys=True)
            call["tool_use_id"] = f"toolu_{zlib.crc32(identity.encode()):08x}"
            found.append({**common, **call})
    # A matcher that names the OpenHands tool was written for OpenHands' fields.
    return found or ([common] if payload["tool_name"] in matcher.split("|") else [])


def _last_message(session: str) -> str:
    """Return the agent's last message in the saved conversation, or "" if there is none."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        for event in _saved_events(session):
            if event.get("type") == "reply" and not event.get("agent"):  # Handrail's
                return "".join(part["text"] for part in event["parts"] if part["type"] == "text")
            if event.get("kind") == "ActionEvent" and event["tool_name"] == "finish":
                return str(event["action"]["message"])
            if event.get("kind") == "MessageEvent" and event["source"] == "agent":
                return _text(event["llm_message"])
    return ""


def _saved_events(session: str) -> Iterator[Json]:
    """Yield the events that Handrail or OpenHands has saved, newest first."""
    from pathlib import Path  # slow to import, and only Stop needs it

    homes = map(os.environ.get, ("OPENHANDS_PERSISTENCE_DIR", "OH_PERSISTENCE_DIR"))
    roots = [f"{home}/conversations" for home in (*homes, "~/.openhands") if home]
    for root in filter(None, (os.environ.get("OPENHANDS_CONVERSATIONS_DIR"), *roots)):
        events = Path(root, session.replace("-", ""), "events").expanduser().glob("event-*.json")
        yield from (json.loads(path.read_bytes()) for path in sorted(events, reverse=True))
    log = Path(_state(), "conversations", session, "events.jsonl")
    yield from map(json.loads, reversed(log.read_bytes().splitlines()))


def _state() -> str:
    return os.path.expanduser(os.environ.get("HANDRAIL_HOME") or "~/.handrail")


def _text(message: Json) -> str:
    return "\n".join(part.get("text") or "" for part in message.get("content") or [])


def _calls(payload: Json, matcher: str, servers: Sequence[str]) -> Iterator[tuple[str, Json]]:
    tool, given = payload["tool_name"], payload.get("tool_input") or {}
    known = TOOLS.get(f"{tool} {given.get('command')}") or TOOLS.get(tool)
    if given.get("kind") == "MCPToolAction":
        for name in _mcp_names(tool, matcher, servers):
            yield name, dict(given.get("data") or {})
    elif tool == "apply_patch":
        yield from _patched_files(given.get("patch") or "")
    elif known:
        yield known[0], {theirs: given.get(ours) or "" for theirs, ours in known[1].items()}
    else:
        yield tool, dict(given)


def _mcp_names(tool: str, matcher: str, servers: Sequence[str]) -> list[str]:
    """Return the tool's possible Claude Code names. The matcher may name a user's own server."""
    named = re.findall(r"mcp__([\w-]+?)(?:__|\.\*|\||$)", matcher)
    # OpenHands puts the server's name in front only when there are several.
    for server in sorted([*servers, *named], key=len, reverse=True):
        if tool.startswith(f"{server}_"):
            return [f"mcp__{server}__{tool[len(server) + 1 :]}"]
    spelled_out = [server for server in named if f"mcp__{server}__{tool}" in matcher]
    return [f"mcp__{server}__{tool}" for server in spelled_out or servers or named or ["unknown"]]


def _patched_files(patch: str) -> Iterator[tuple[str, Json]]:
    parts = _PATCHED_FILE.split(patch)
    for index in range(1, len(parts), 3):
        action, path, body = parts[index], parts[index + 1].strip(), parts[index + 2]
        old, new = (
            "".join(line[1:] + "\n" for line in body.split("\n") if line[:1] in (" ", sign))
            for sign in "-+"
        )
        if action == "Add":
            yield "Write", {"file_path": path, "content": new}
        else:
            yield "Edit", {"file_path": path, "old_string": old, "new_string": new}
        for moved in re.findall(r"^\s*\*\*\* Move to: (.+?)\s*$", body, re.MULTILINE):
            yield "Write", {"file_path": moved.strip(), "content": new}


def _response(response: Json, arguments: Json) -> Json:
    if "file_path" in arguments:
        return {**response, "filePath": arguments["file_path"], "success": True}
    return {**response, "stdout": _text(response), "stderr": "", "interrupted": False}


def environment(project_dir: str, plugin_root: str | None = None) -> dict[str, str]:
    """Return the environment variables that Claude Code adds."""
    variables = {"CLAUDE_PROJECT_DIR": project_dir}
    if plugin_root:
        data = os.path.join(_state(), "plugin-data", os.path.basename(plugin_root))
        variables.update(CLAUDE_PLUGIN_ROOT=plugin_root, CLAUDE_PLUGIN_DATA=data)
    return variables


def argv(command: str) -> list[str]:
    """Return the argv that runs `command` in bash, quoting root folders, which may hold spaces."""

    def quote(found: re.Match[str]) -> str:
        if found[0].startswith("'"):  # Claude Code fills these in before the shell looks
            return re.sub(r"\$\{CLAUDE_PLUGIN_ROOT\}", "'\"\\g<0>\"'", found[0])
        return f'"{found[0]}"' if found[0].startswith("$") else found[0]

    quoted = re.sub(rf"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|{_ROOT}""", quote, command)
    return [shutil.which("bash") or "/bin/sh", "-c", quoted]


def reply(sent: Json, exit_code: int | None, stdout: str, stderr: str) -> Json:
    """Translate the hook's output for OpenHands: a denial, added context or nothing."""
    event = sent["hook_event_name"]
    output = _parse(stdout)
    if output is None:
        is_context = exit_code == 0 and event in ("SessionStart", "UserPromptSubmit")
        output = {"additionalContext": stdout.strip()} if is_context else {}
    if isinstance(output.get("hookSpecificOutput"), dict):
        output = {**output, **output["hookSpecificOutput"]}

    halt = output.get("continue") is False
    if halt and event == "Stop" and exit_code != 2:
        return {}  # "do not continue" lets Claude Code stop, but would keep OpenHands going
    given = (output.get(key) for key in ("permissionDecisionReason", "reason", "stopReason"))
    reason = str(next(filter(None, given), stderr.strip()) or "A hook denied this.")
    decisions = {str(output.get(key)).lower() for key in ("decision", "permissionDecision")}
    updated, context = output.get("updatedInput"), str(output.get("additionalContext") or "")
    if context and event in ("PreToolUse", "Stop"):  # only a denial's reason reaches the model
        reason = f"{reason}\n{context}"
    if exit_code == 2 or halt or decisions & {"block", "deny"}:
        return {"decision": "deny", "reason": reason}
    # OpenHands can neither ask on a hook's behalf nor rewrite a call, so neither goes ahead.
    if decisions & {"ask", "defer"}:
        return {"decision": "deny", "reason": f"Ask the user to do this. {reason}"}
    if event == "PreToolUse" and isinstance(updated, dict):
        changed = {key: new for key, new in updated.items() if sent["tool_input"].get(key) != new}
        if changed.keys() & sent["tool_input"].keys():
            return {"decision": "deny", "reason": f"Call again with {json.dumps(changed)}"}
    if event == "Stop":  # context keeps Claude Code going, but OpenHands would never stop
        is_first = context and not sent.get("stop_hook_active")
        return {"decision": "deny", "reason": context} if is_first else {}
    return {"additionalContext": context} if context else {}


def _parse(stdout: str) -> Json | None:
    try:
        output = json.loads(stdout.lstrip("\ufeff"))
    except ValueError:
        return None
    return output if isinstance(output, dict) else None


def _failure(status: int, stdout: str) -> str:
    """Say how a hook failed to give a verdict, or return "" if it gave one."""
    if status not in (0, 2):
        return "timed out" if status == _TIMED_OUT else f"exited with {status}"
    output = _parse(stdout)
    if output is None:
        return "printed invalid JSON" if stdout.lstrip().startswith("{") else ""
    inner = output.get("hookSpecificOutput") or {}
    decision = inner.get("permissionDecision") if isinstance(inner, dict) else inner
    is_known = {str(decision), str(output.get("decision"))} <= {"None", "allow", "approve"}
    return "" if is_known else "gave an unknown decision"  # a denial has been heard by now


def main() -> int:
    parser = argparse.ArgumentParser(description="Run a Claude Code hook in OpenHands.")
    parser.add_argument("--matcher", default="")
    parser.add_argument("--plugin-root", type=os.path.abspath)
    parser.add_argument("--servers", default="", help="names of MCP servers, comma-separated")
    parser.add_argument("--fail-closed", type=float, help="deny on failure, or after these seconds")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a shell line, or its words")
    options = parser.parse_args()
    payload = json.loads(sys.stdin.buffer.read())
    root = payload["working_dir"] = payload.get("working_dir") or os.getcwd()
    variables = {**os.environ, **environment(root, options.plugin_root)}
    command = argv(options.command[0]) if len(options.command) == 1 else options.command
    servers = [name for name in options.servers.split(",") if name]

    # OpenHands never limits Stop denials; hooks rely on being told that they have denied before.
    stopping = payload["event_type"] == "Stop"
    denying_command, denials = _last_denial(payload) if stopping else (None, 0)
    if denials:
        payload["stop_denials"] = denials
    runs = payloads(payload, options.matcher, servers=servers, stop_hook_active=denials > 0)
    deadline = options.fail_closed and time.monotonic() + options.fail_closed
    answer: Json = {}
    worst = 0
    for sent in runs:
        status, stdout, stderr = _run(command, sent, variables, deadline)
        worst = max(worst, status)
        sys.stderr.write(stderr)
        answer = reply(sent, status, stdout, stderr) or answer
        failure = deadline and not denials and _failure(status, stdout)  # or Stop would never pass
        if failure and "decision" not in answer:
            reason = f"A hook that must pass {failure}. {stderr}".strip()
            answer = {"decision": "deny", "reason": reason}
        if "decision" in answer:
            break
    with suppress(OSError):
        if stopping and "decision" in answer:
            with open(_stop_marker(payload), "w", opener=_open_private) as marker:
                json.dump([command, denials + 1], marker)
        elif denying_command == command:
            os.unlink(_stop_marker(payload))
    print(json.dumps(answer))
    return 2 if "decision" in answer else worst


def _run(
    command: list[str], sent: Json, variables: dict[str, str], deadline: float | None
) -> tuple[int, str, str]:
    """Return the status, as a shell gives it, and the output. 126 or more means no verdict."""
    # Files, not pipes: a child left running would hold a pipe open until the hook timed out.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        data = json.dumps(sent, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        try:
            done = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                env=variables,
                start_new_session=bool(deadline),
            )
            done.communicate(data, deadline and deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            with suppress(OSError):
                os.killpg(done.pid, signal.SIGKILL)
            return _TIMED_OUT, "", ""
        except OSError as error:
            return 127 if isinstance(error, FileNotFoundError) else 126, "", f"{error}\n"
        stdout.seek(0)
        stderr.seek(0)
        out, err = (stream.read().decode(errors="replace") for stream in (stdout, stderr))
    return done.returncode if done.returncode >= 0 else 128 - done.returncode, out, err


def _stop_marker(payload: Json) -> str:
    session = re.sub(r"\W", "", str(payload.get("session_id")))
    return os.path.join(tempfile.gettempdir(), f"claude-hook-stop-{os.getuid()}-{session}")


def _last_denial(payload: Json) -> tuple[list[str] | None, int]:
    """Return the command that last denied Stop in this session, and the denials in a row."""
    try:
        with open(_stop_marker(payload), opener=_open_private) as marker:
            denying_command, denials = json.load(marker)
    except (OSError, ValueError):
        return None, 0
    return denying_command, denials


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


if __name__ == "__main__":
    sys.exit(main())
