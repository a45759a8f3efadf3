"""Interpret a hook's exit code and output as a reply: a denial, context or a failure."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from handrail.config.values import Hook
from handrail.process.runner import CommandResult

_DENY = re.compile(r'"decision"\s*:\s*"(?i:deny)"|"continue"\s*:\s*false')
_REASON = re.compile(r'"reason"\s*:\s*"([^"]{1,2000})')
# Where hooks that were written for other agents put a denial's reason. OpenHands reads none.
OTHER_REASON_KEYS = ("stopReason", "message", "systemMessage", "feedback", "error")


@dataclass(frozen=True, slots=True)
class HookReply:
    hook: Hook
    denied: bool = False
    reason: str = ""
    context: str = ""
    problem: str = ""  # how it failed, if it did
    completed: CommandResult | None = None  # None for background hooks and model hooks
    lacks_script: bool = False  # its exit status is that of an interpreter with nothing to run

    @property
    def has_no_verdict(self) -> bool:
        """Whether it timed out, was killed, could not start, or answered unintelligibly.

        An exit status from 1 to 125 is the hook's own answer: an error that does not block.
        """
        status = self.completed.exit_code if self.completed else None
        return bool(self.problem) and (self.lacks_script or status not in range(1, 126))


def parse_reply(hook: Hook, completed: CommandResult, *, forgiving: bool) -> HookReply:
    """Return a finished hook's reply. Unless `forgiving`, a timeout voids it, as in OpenHands."""
    if completed.exit_code is None and not forgiving:
        return HookReply(hook, problem=_describe_failure(hook, completed), completed=completed)
    output = _parse_object(completed.stdout)
    if output is None and forgiving:
        output = _parse_leniently(completed)
    reply = build_reply(hook, completed, output or {})
    if forgiving and reply.denied and not (reply.reason or reply.context):
        others = (output[key] for key in OTHER_REASON_KEYS if output and output.get(key))
        said = completed.stdout if output is None else next(others, "")
        return replace(reply, reason=str(said).strip())
    if output is None and not (reply.denied or reply.problem) and _DENY.search(completed.stdout):
        return replace(reply, problem="printed a deny that does not count: print one JSON object")
    return reply


def build_reply(hook: Hook, completed: CommandResult, output: dict[str, Any]) -> HookReply:
    decision = str(output.get("decision")).lower()
    denied = completed.exit_code == 2 or decision == "deny" or not output.get("continue", True)
    return HookReply(
        hook,
        denied=denied,
        reason=str(output.get("reason") or completed.stderr.strip()) if denied else "",
        context=str(output.get("additionalContext") or ""),
        problem="" if denied else _describe_failure(hook, completed),
        completed=completed,
    )


def _parse_object(text: str) -> dict[str, Any] | None:
    """Parse a JSON object. Return {} for any other JSON value, and None for invalid JSON."""
    try:
        output = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return output if isinstance(output, dict) else {}


def _parse_leniently(completed: CommandResult) -> dict[str, Any] | None:
    """Find a reply after a BOM, or a denial that is among other output or was truncated."""
    text = completed.stdout.lstrip("\ufeff").lstrip()
    if (whole := _parse_object(text)) is not None:
        return whole
    with suppress(ValueError, RecursionError):
        first, end = json.JSONDecoder().raw_decode(text)
        if isinstance(first, dict) and _DENY.search(text, 0, end):
            return first
    if completed.exit_code == 2 and (last := _last_reply(text)):
        return last
    if completed.stdout_too_long and (deny := _DENY.search(text)):
        reason = _REASON.search(text, max(deny.start() - 2100, 0))
        return {"decision": "deny", "reason": reason[1] if reason else None}
    return None


def _last_reply(text: str) -> dict[str, Any] | None:
    """Return the last reply that starts a line, as after the output of a test run."""
    for start in [match.end() for match in re.finditer(r"(?m)^[ \t]*(?=\{)", text)][:-20:-1]:
        with suppress(ValueError, RecursionError):
            found: dict[str, Any] = json.JSONDecoder(strict=False).raw_decode(text, start)[0]
            if found.keys() & {"reason", "additionalContext"}:
                return found
    return None


def _describe_failure(hook: Hook, completed: CommandResult) -> str:
    if completed.exit_code is None:
        return f"timed out after {hook.timeout} s"
    if completed.exit_code == 0:
        return ""
    if completed.exit_code < 0:
        return f"was killed by signal {-completed.exit_code}"
    stderr_tail = completed.stderr.strip().rpartition("\n")[2][:300]
    return f"exited with {completed.exit_code}" + (f": {stderr_tail}" if stderr_tail else "")
