"""The entry point of `handrail-hook`, the command that OpenHands runs for each hook event.

It starts twice for every tool call, so its imports are restricted: see `handrail.record`.
"""

import gc
import os
import sys

from handrail.places import RECORDER_PLUGIN
from handrail.record import Json, fast_json, merged, text_at, tool_events
from handrail.record.hook_protocol import (
    EVENTS,
    IN_PLUGIN,
    PROBE,
    REQUIRED,
    is_openhands,
    mark_seen,
    read_note,
)
from handrail.record.recorder import LIFECYCLE, Recorder, report_error
from handrail.toolcalls.names import DELEGATE, FINISH, TASK, TERMINAL

PAYLOAD_BYTES = 64 * 1024 * 1024
_CALL_EVENTS = ("PreToolUse", "PostToolUse")
_DELEGATING = (TASK, DELEGATE, "workflow")
_USAGE = f"""\
Usage: handrail-hook --platform openhands [--log FILE] [--required] EVENT

EVENT is one of {", ".join(EVENTS)}.
Records the OpenHands hook payload on standard input. `handrail hooks install` registers it.
Example: handrail-hook --platform openhands pre-tool < payload.json"""


def main() -> None:
    """Exit with 0, or with 1 for wrong usage. Never with 2, which would block the agent."""
    if {"-h", "--help"}.intersection(sys.argv):
        return print(_USAGE)
    gc.disable()  # the process is too short-lived to gain from collecting cycles
    required = REQUIRED in sys.argv
    subcommand, log = _parse_arguments([word for word in sys.argv[1:] if word != REQUIRED])
    event = EVENTS[subcommand]
    in_process = os.environ.get("HANDRAIL_IN_PROCESS") == "1"
    try:
        answer = {} if in_process else _answer(subcommand, log, required)
    except Exception as error:  # noqa: BLE001 (the hook boundary)
        report_error("hook", f"The {event} hook failed: {error!r}")
        answer = _answer_unjudged(event, f"the hook failed with {type(error).__name__}", required)
    print(fast_json.dumps(answer), flush=True)
    os._exit(0)  # nothing is left to clean up, and the agent would wait while Python did


def _parse_arguments(arguments: list[str]) -> tuple[str, str]:
    """Return the subcommand and the value of `--log`."""
    options = {"--platform": "openhands", "--log": ""}
    commands = []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in options:
            options[name] = value if equals else next(words, "")
        else:
            commands.append(word)
    if len(commands) != 1 or commands[0] not in EVENTS or not is_openhands(options["--platform"]):
        if arguments:
            report_error("hook", f"handrail-hook cannot use these arguments: {' '.join(arguments)}")
        sys.exit(_USAGE)
    return commands[0], options["--log"]


def _answer(subcommand: str, log: str, required: bool) -> Json:
    event, data = EVENTS[subcommand], sys.stdin.buffer.read(PAYLOAD_BYTES + 1)
    if len(data) > PAYLOAD_BYTES:
        answer = _answer_oversize(event, log, required)
        session, tool = (os.environ.get(f"OPENHANDS_{x}", "") for x in ("SESSION_ID", "TOOL_NAME"))
    else:
        try:
            payload = fast_json.loads(data)
        except (ValueError, RecursionError):
            payload = None
        if not isinstance(payload, dict):
            message = f"The {event} hook was given {len(data)} bytes that are not a JSON object"
            report_error("input", message)
            return _answer_unjudged(event, "it is not a JSON object", required)
        if payload == PROBE:
            return {"log": _recorder(payload, log).log}
        session, tool = text_at(payload, "session_id"), text_at(payload, "tool_name")
        payload |= {"event_type": event, "working_dir": _workspace(payload)}
        answer = _handle(payload, log, required)
    if session and not answer:  # no hook runs after a denial
        mark_seen(session, subcommand, tool, log)
    return answer


def _handle(payload: Json, log: str, required: bool) -> Json:
    event, tool, role = payload["event_type"], payload.get("tool_name"), _role(payload)
    if role.pop("hosts_handrail", False) and tool in (None, FINISH):
        return {}
    recorder = _recorder(payload, log, role)
    if event == "PreToolUse":
        from handrail.guard.pre_tool import check_call

        decision = check_call(recorder, payload, required=required)
        return _deny(decision.reason) if decision else {}
    if event in ("SessionStart", "SessionEnd") or tool == TERMINAL:
        _follow_shell(payload, recorder.workspace)
    if event in LIFECYCLE and not recorder.session_id:
        return {}
    if "parent_id" in role and event != "PostToolUse":
        _record_subagent(recorder, payload)
    elif event in ("Stop", "SessionEnd"):
        _recorder(payload, log, {"transcript_path": _catch_up(recorder)}).record(payload)
    else:
        recorder.record(payload)
    return {}


def _role(payload: Json) -> Json:
    """Return what sets a session apart from a conversation of the user's: see `sessions`."""
    if not (session := text_at(payload, "session_id")):
        return {}
    role = read_note(session, "role")
    if payload["event_type"] in _CALL_EVENTS and payload.get("tool_name") not in _DELEGATING:
        return role
    from handrail.record.sessions import follow

    return follow(payload, role)


def _record_subagent(recorder: Recorder, payload: Json) -> None:
    """Log a sub-agent's task and its end. They are not the user's prompt or session."""
    from handrail.record import events

    if payload["event_type"] == "UserPromptSubmit":
        recorder.write(events.subagent_started(text_at(payload, "message")))
    elif payload["event_type"] == "Stop":
        recorder.write(events.subagent_stopped("finished"))


def _follow_shell(payload: Json, workspace: str) -> None:
    from handrail.guard import is_on

    if is_on(workspace):
        from handrail.guard.shell_memory import remember

        remember(payload)


def _answer_oversize(event: str, log: str, required: bool) -> Json:
    while sys.stdin.buffer.read(1024 * 1024):  # OpenHands is still writing
        pass
    cause = f"it is over the limit of {PAYLOAD_BYTES // 2**20} MiB"
    stub = tool_events.event("hook.oversize", f"A {event} payload was not read: {cause}", "medium")
    tool = {"tool": {"name": os.environ.get("OPENHANDS_TOOL_NAME")}, "field_truncated": True}
    _recorder({"session_id": os.environ.get("OPENHANDS_SESSION_ID")}, log).write(merged(stub, tool))
    return _answer_unjudged(event, cause, required)


def _recorder(payload: Json, log: str, role: Json | None = None) -> Recorder:
    session, workspace = text_at(payload, "session_id"), _workspace(payload)
    if log.startswith("./") and IN_PLUGIN in os.environ and not os.path.isdir(RECORDER_PLUGIN):
        from handrail.guard import project_folders

        log = os.path.join(project_folders(".")[-1], log)  # the workspace is a subfolder
    return Recorder(session, workspace, harness="openhands", log=log, **role or {})


def _workspace(payload: Json) -> str:
    named = (text_at(payload, key) for key in ("working_dir", "workingDir", "cwd"))
    return next(filter(None, named), "") or os.environ.get("OPENHANDS_PROJECT_DIR") or os.getcwd()


def _answer_unjudged(event: str, cause: str, required: bool) -> Json:
    """Deny a call that has no verdict, if the guard is on or Handrail is required."""
    from handrail.guard import is_on

    if event == "PreToolUse" and (required or is_on(_workspace({}))):
        return _deny(f"Handrail's guard cannot judge this call: {cause}.")
    return {}


def _catch_up(recorder: Recorder) -> str | None:
    from handrail.record.catch_up import catch_up

    try:
        return catch_up(recorder)
    except Exception as error:  # noqa: BLE001 (the format is OpenHands' to change)
        message = f"Conversation {recorder.session_id} could not be read: {error!r}"
        report_error("transcript", message)
        return None


def _deny(reason: str) -> Json:
    return {"decision": "deny", "reason": reason}
