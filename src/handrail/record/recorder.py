"""One conversation's way into the log, for the hook and for Handrail's own agent alike."""

import os
import time

from handrail.record import Json, events, limits, merged, text_at, tools
from handrail.record.envelope import envelope, timestamp
from handrail.record.log import append, log_path


class Recorder:
    """Recording never raises: what goes wrong is kept for `handrail hooks status`."""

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
        """Log what a hook payload tells."""
        try:
            described = _describe(payload)
        except Exception as error:  # noqa: BLE001 (the hook boundary)
            self._note(error)
        else:
            self.write(*described, call_id=call_id, mcp_server=mcp_server)

    def write(self, *batch: Json, call_id: str = "", mcp_server: str = "") -> bool:
        """Log events from `record.events`, and return whether they were stored."""
        call = {"gen_ai": {"tool": {"call": {"id": call_id}}}, "mcp": {"server": mcp_server}}
        try:
            base = merged({"timestamp": timestamp(time.time_ns())}, self.envelope())
            keys = _keys_in_environment()
            lines = []
            for event in batch:
                self._sequence += 1
                whole = merged(base, {"sequence": self._sequence}, event, call)
                lines.append(limits.serialise(limits.scrub(whole, keys)))
            if lines:
                append(self.log, lines)
        except Exception as error:  # noqa: BLE001 (the hook boundary)
            self._note(error)
            return False
        return True

    def envelope(self) -> Json:
        method = "in_process" if self.harness == "handrail" else "hook"
        fields = envelope(self.harness, method, self.session_id, self.workspace)
        return merged(fields, self._context)

    def _note(self, error: Exception) -> None:
        from handrail.record import hook_errors

        hook_errors.note("log", f"An event could not be written to {self.log}: {error}")


def _describe(payload: Json) -> list[Json]:
    kind = payload["event_type"]
    if kind == "PreToolUse":
        return [tools.invoked(payload)]
    if kind == "PostToolUse":
        # The one clue to where a conversation is saved, when that is not the usual place.
        clue = text_at(payload, "tool_response", "full_output_save_dir").rpartition("/observations")
        saved = {"session": {"transcript_path": "" if clue[2] else clue[0]}}
        return [merged(event, saved) for event in tools.completed(payload)]
    if kind == "UserPromptSubmit":
        return [events.prompt(text_at(payload, "message"))]
    return [tools.event(*events.LIFECYCLE[kind])]


def _keys_in_environment() -> tuple[str, ...]:
    """OpenHands' shell inherits these, and `echo $LLM_API_KEY` prints one without a label."""
    endings = ("_API_KEY", "_TOKEN", "_SECRET", "_SECRET_KEY", "_SECRET_ACCESS_KEY")
    return tuple(os.environ[name] for name in os.environ if name.endswith(endings))
