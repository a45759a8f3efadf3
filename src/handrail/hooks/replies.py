"""What a hook's exit code and output mean."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from handrail.config.values import Hook
from handrail.process.runner import Completed

_DENY = re.compile(r'"decision"\s*:\s*"(?i:deny)"|"continue"\s*:\s*false')
_REASON = re.compile(r'"reason"\s*:\s*"([^"]{1,2000})')


@dataclass(frozen=True, slots=True)
class Reply:
    hook: Hook
    denied: bool = False
    reason: str = ""
    context: str = ""
    problem: str = ""  # how it failed, if it did
    completed: Completed | None = None  # None for a background hook, and for one that asks a model


def read_reply(hook: Hook, completed: Completed, *, forgiving: bool) -> Reply:
    """OpenHands, which is not `forgiving`, discards what a hook said before it timed out."""
    if completed.exit_code is None and not forgiving:
        return Reply(hook, problem=_problem(hook, completed), completed=completed)
    said = _object(completed.stdout)
    if said is None and forgiving:
        said = _salvaged(completed)
    reply = reply_from(hook, completed, said or {})
    if said is None and not (reply.denied or reply.problem) and _DENY.search(completed.stdout):
        return replace(reply, problem="printed a deny that does not count: print one JSON object")
    return reply


def reply_from(hook: Hook, completed: Completed, said: dict[str, Any]) -> Reply:
    denied = (
        completed.exit_code == 2
        or str(said.get("decision")).lower() == "deny"
        or not said.get("continue", True)
    )
    return Reply(
        hook,
        denied,
        reason=str(said.get("reason") or completed.stderr.strip()) if denied else "",
        context=str(said.get("additionalContext") or ""),
        problem="" if denied else _problem(hook, completed),
        completed=completed,
    )


def _object(text: str) -> dict[str, Any] | None:
    try:
        said = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return said if isinstance(said, dict) else {}


def _salvaged(completed: Completed) -> dict[str, Any] | None:
    """A reply after a BOM, a deny that a child went on printing after, or one in a flood."""
    text = completed.stdout.lstrip("\ufeff").lstrip()
    if (whole := _object(text)) is not None:
        return whole
    with suppress(ValueError, RecursionError):
        first, end = json.JSONDecoder().raw_decode(text)
        if isinstance(first, dict) and _DENY.search(text, 0, end):
            return first
    if completed.flooded and (deny := _DENY.search(text)):
        reason = _REASON.search(text, max(deny.start() - 2100, 0))
        return {"decision": "deny", "reason": reason and reason[1]}
    return None


def _problem(hook: Hook, completed: Completed) -> str:
    if completed.exit_code is None:
        return f"timed out after {hook.timeout} s"
    if completed.exit_code == 0:
        return ""
    last_words = completed.stderr.strip().rpartition("\n")[2][:300]
    return f"exited with {completed.exit_code}" + (last_words and f": {last_words}")
