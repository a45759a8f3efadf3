"""Match events to their tool calls, and word a call's result for the user."""

import re
from dataclasses import dataclass

from handrail.agent import events as e
from handrail.toolcalls import names


@dataclass(eq=False)
class CallState:
    """What is known so far about one tool call."""

    started: e.ToolStarted
    progress: str = ""  # the latest line of a slow command
    queued: bool = False  # behind another agent's question
    asked: bool = False  # and not answered
    approved: bool = False
    result: e.ToolFinished | None = None


class CallTracker:
    """Follows tool calls by key. Ids and titles repeat, across steps and between sub-agents."""

    def __init__(self) -> None:
        self.running: dict[str, CallState] = {}

    def update(self, event: e.CallEvent) -> CallState | None:
        """Apply `event` to its call and return the call, or None if it is not running."""
        if isinstance(event, e.ToolStarted):
            self.running[event.call_key] = CallState(event)
        call = self.running.get(event.call_key)
        match event:
            case e.ToolProgress() if call:
                call.progress = event.text
            case e.ToolQueued() if call:
                call.queued = event.waiting
            case e.ApprovalRequested() if call:
                call.asked = True
            case e.Decided() if call:
                call.asked, call.approved = False, event.approved
            case e.ToolFinished() if call:
                self.running.pop(event.call_key).result = event
        return call

    def abandon(self) -> list[e.ToolStarted]:
        """Forget and return the calls that a killed process left running, innermost first."""
        calls, self.running = self.running, {}
        return [call.started for call in reversed(calls.values())]


def result_text(result: e.ToolFinished) -> str:
    """Return a result's text without the closing note that some tools add for the model."""
    text = result.text
    if result.outcome == "interrupted":
        text = text.rpartition("\n")[0] + "\n[interrupted]"  # after what it had printed
    elif result.exit_code is not None:
        text = text.rpartition("\n")[0].rstrip("\n")
        if result.outcome == "running":
            text += "\n[still running]"
        elif result.exit_code:
            text += f"\n[exit code {result.exit_code}]"
    elif result.tool == names.TASK:
        text = re.sub(r"\[Task id: \w+\]\Z", "", text)
    return text.strip("\n")


def diff_caption(diff: e.Diff) -> str:
    """Describe a change that the hunks do not show, such as a move or a deletion, or return ""."""
    before, _, rest = diff.text.partition("\n")
    after, _, hunks = rest.partition("\n")
    source, target = before.removeprefix("--- "), after.removeprefix("+++ ")
    if target == "/dev/null":
        return f"{source} (deleted)"
    if source not in (target, "/dev/null"):
        return f"{source} → {target}"
    return "" if hunks else f"{diff.path} (no line changes)"
