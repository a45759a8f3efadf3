"""The entry point of `handrail-hook`, the command that OpenHands runs for each hook event.

It starts twice for every tool call, so its imports are restricted: see `handrail.record`.
"""

import gc
import os
import sys

from handrail.record import Json, fast_json, merged, text_at, tool_events
from handrail.record.hook_protocol import EVENTS, PROBE, REQUIRED, is_openhands
from handrail.record.recorder import LIFECYCLE, Recorder, report_error
from handrail.toolcalls.names import TERMINAL

PAYLOAD_BYTES = 64 * 1024 * 1024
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
    event, log = _parse_arguments([word for word in sys.argv[1:] if word != REQUIRED])
    in_process = os.environ.get("HANDRAIL_IN_PROCESS") == "1"
    try:
        answer = {} if in_process else _answer(event, log, required)
    except Exception as error:  # noqa: BLE001 (the hook boundary)
        report_error("hook", f"The {event} hook failed: {error!r}")
        answer = _answer_unjudged(event, f"the hook failed with {type(error).__name__}", required)
    print(fast_json.dumps(answer), flush=True)
    os._exit(0)  # nothing is left to clean up, and the agent would wait while Python did


def _parse_arguments(arguments: list[str]) -> tuple[str, str]:
    """Return the event's name and the value of `--log`."""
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
    return EVENTS[commands[0]], options["--log"]


def _answer(event: str, log: str, required: bool) -> Json:
    data = sys.stdin.buffer.read(PAYLOAD_BYTES + 1)
    if len(data) > PAYLOAD_BYTES:
        return _answer_oversize(event, log, required)
    try:
        payload = fast_json.loads(data)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        message = f"The {event} hook was given {len(data)} bytes that are not a JSON object"
        report_error("input", message)
        return _answer_unjudged(event, "it is not a JSON object", required)
    recorder = _recorder(payload, log)
    if payload == PROBE:
        return {"log": recorder.log}
    payload |= {"event_type": event, "working_dir": recorder.workspace}
    if event == "PreToolUse":
        from handrail.guard.pre_tool import check_call

        decision = check_call(recorder, payload, required=required)
        return _deny(decision.reason) if decision else {}
    if event in ("SessionStart", "SessionEnd") or payload.get("tool_name") == TERMINAL:
        _follow_shell(payload, recorder.workspace)
    if event in LIFECYCLE and not recorder.session_id:
        return {}
    if event in ("Stop", "SessionEnd"):
        recorder = _recorder(payload, log, _catch_up(recorder))
    recorder.record(payload)
    return {}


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


def _recorder(payload: Json, log: str, transcript: str | None = None) -> Recorder:
    session, workspace = text_at(payload, "session_id"), _workspace(payload)
    return Recorder(session, workspace, harness="openhands", log=log, transcript_path=transcript)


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
