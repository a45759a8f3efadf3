"""Writes one conversation's events to the audit log, for the hook and for Handrail's agent."""

import os
import sys
import time

from handrail.record import Json, log_line, merged, text_at, tool_events
from handrail.record.log import append, log_path

LIFECYCLE = {
    "SessionStart": ("session.started", "Agent session started"),
    "Stop": ("tool.completed", "Agent response completed"),
    "SessionEnd": ("session.ended", "Agent session ended"),
}
_RUN_FIELDS = (
    *("provider", "run_id", "run_attempt", "workflow", "job", "event_name", "commit"),
    *("repository", "branch", "pr", "pr_number", "actor"),
)


class Recorder:
    """Logs a conversation's events. It never raises: errors are kept for `hooks status`."""

    def __init__(
        self,
        session_id: str,
        workspace: str,
        *,
        harness: str = "handrail",
        log: str | None = None,
        transcript_path: str | None = None,
        parent_id: str | None = None,
        agent: str | None = None,
    ) -> None:
        self.session_id = session_id
        self.workspace = workspace
        self.harness = harness
        self.log = log_path(log)
        self._sequence = 0
        self._context = {
            "session": {"transcript_path": transcript_path, "parent_id": parent_id},
            "gen_ai": {"agent": {"name": agent}},
        }

    def record(self, payload: Json, *, call_id: str = "", mcp_server: str = "") -> None:
        """Log the events for a hook payload."""
        try:
            self.write(*_events_for(payload), call_id=call_id, mcp_server=mcp_server)
        except Exception as error:  # noqa: BLE001 (the hook boundary)
            self._report(error)

    def write(self, *batch: Json, call_id: str = "", mcp_server: str = "") -> bool:
        """Log events from `record.events`, and return whether they were stored."""
        call = {"gen_ai": {"tool": {"call": {"id": call_id}}}, "mcp": {"server": mcp_server}}
        try:
            now, base = time.time_ns(), self.envelope()
            keys = _keys_in_environment()
            lines, rests = [], {}
            for number, event in enumerate(batch):
                self._sequence += 1
                when = {"timestamp": timestamp(now + 1000 * number)}  # links name an event by it
                whole = merged(when, base, {"sequence": self._sequence}, event, call)
                line, rest = log_line.encode(whole, keys)
                lines.append(line)
                if rest:
                    rests[line] = rest
            if lines:
                append(self.log, lines, rests)
        except Exception as error:  # noqa: BLE001 (the hook boundary)
            self._report(error)
            return False
        return True

    def envelope(self) -> Json:
        """Return the fields that all of this conversation's events share."""
        method = "in_process" if self.harness == "handrail" else "hook"
        return envelope(self.harness, method, self.session_id, self.workspace, self._context)

    def _report(self, error: Exception) -> None:
        report_error("log", f"An event could not be written to {self.log}: {error}")


def envelope(harness: str, method: str, session_id: str, workspace: str, *extra: Json) -> Json:
    """Return the fields that every event carries, merged with any `extra` ones."""
    origin = setting("ORIGIN")
    run = {field: setting("RUN_" + field.removeprefix("run_").upper()) for field in _RUN_FIELDS}
    fields = {
        "vendor": "handrail",
        "product": "handrail",
        "schema_version": "1.0",
        "event": {"fidelity": "observed"},
        "endpoint": {"hostname": os.uname().nodename, "os": sys.platform},
        "user": {"name": os.environ.get("USER") or os.environ.get("LOGNAME")},
        "harness": {"name": harness, "collection_method": method},
        "origin": origin if origin in ("local", "cloud", "ci") else None,
        "run": run,
        "session": {"id": session_id, "working_directory": workspace},
        "repository": workspace,
        "branch": None if setting("DISABLE_GIT_METADATA") == "1" else _branch(workspace),
    }
    return merged(fields, *extra)


def setting(name: str) -> str | None:
    """Return `$HANDRAIL_name`, or else `$BEACON_name`, so that a Beacon set-up carries over."""
    return os.environ.get(f"HANDRAIL_{name}") or os.environ.get(f"BEACON_{name}")


def timestamp(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, 1_000_000_000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{fraction:09d}Z"


def report_error(kind: str, message: str) -> None:
    """Keep an error for `handrail hooks status`. The module that does so is slow to import."""
    from handrail.record import hook_errors

    hook_errors.save(kind, message)


def _events_for(payload: Json) -> list[Json]:
    kind = payload["event_type"]
    if kind == "PreToolUse":
        return [tool_events.invoked(payload)]
    if kind == "PostToolUse":
        # The one clue to where a conversation is saved, when that is not the usual place.
        output_folder = text_at(payload, "tool_response", "full_output_save_dir")
        folder, _, rest = output_folder.rpartition("/observations")
        saved = {"session": {"transcript_path": "" if rest else folder}}
        return [merged(event, saved) for event in tool_events.completed(payload)]
    if kind == "UserPromptSubmit":
        from handrail.record import events

        return [events.prompt(text_at(payload, "message"))]
    return [tool_events.event(*LIFECYCLE[kind])]


def _keys_in_environment() -> tuple[str, ...]:
    """Return the secrets that OpenHands' shell inherits, and `echo` prints without a label."""
    endings = ("_API_KEY", "_TOKEN", "_SECRET", "_SECRET_KEY", "_SECRET_ACCESS_KEY")
    return tuple(os.environ[name] for name in os.environ if name.endswith(endings))


def _branch(folder: str) -> str | None:
    """Read the branch from git's files, since running git would take longer than the hook."""
    while not os.path.exists(git := os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    if link := _first_line(git):  # a worktree or a submodule
        git = os.path.join(folder, link.removeprefix("gitdir: "))
    return _first_line(os.path.join(git, "HEAD")).partition("ref: refs/heads/")[2]


def _first_line(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, "rb") as file:
        return file.readline(4096).decode(errors="replace").strip()
