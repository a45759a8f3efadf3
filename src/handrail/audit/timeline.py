"""Turn log events into the steps of a readable timeline, for the terminal and the web page."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from handrail.audit.index.rows import DENIALS, FAILURES, measures
from handrail.audit.index.search import Hit
from handrail.record import Json, dig, text_at
from handrail.record.log_line import content_of

_LABELS = {
    "prompt.submitted": "user",
    "agent.response": "agent",
    "command.executed": "ran",
    "file.read": "read",
    "mcp.tool_invoked": "mcp",
    "tool.invoked": "tool",
    "token.usage": "usage",
    "session.compacted": "condensed",
    "subagent.started": "delegated",
    "approval.allowed": "approved",
    "skill.activated": "skill",
    "policy.flagged": "flagged",
    **dict.fromkeys(DENIALS, "denied"),
    **dict.fromkeys(FAILURES, "failed"),
}
_OPERATIONS = {"create": "created", "delete": "deleted", "move": "moved"}


@dataclass(frozen=True, slots=True)
class Step:
    time: datetime
    label: str  # one word, such as "ran", "edited" or "denied"
    summary: str  # the command, path or message
    detail: str  # an output, a reason or a diff
    is_diff: bool
    subagent: str  # its name, if one took this step


def timeline(read: Callable[[], Iterable[Hit]]) -> Iterator[Step]:
    """Yield a step for each event, but none for the start of a call that ended or was denied.

    The events are read twice, so that they need not fit in memory.
    """
    ended = set()
    pending: dict[int, list[int]] = {}
    for hit in read():
        call, phase = hash(_call_key(hit.event)), hit.event.get("phase")
        action = text_at(hit.event, "event", "action")
        if (phase == "post-tool" or action in DENIALS) and pending.get(call):
            ended.add(pending[call].pop())
        elif phase == "pre-tool" and action == "tool.invoked":
            pending.setdefault(call, []).append(hit.seq)
    return (to_step(hit) for hit in read() if hit.seq not in ended)


def step_of(target: Hit, hits: Sequence[Hit], steps: Sequence[Step]) -> Step | None:
    """Return the step that shows an event. The start of a call is shown by its result."""
    call = _call_key(target.event)
    times = {hit.time for hit in hits if hit.time >= target.time and _call_key(hit.event) == call}
    return next((step for step in steps if step.time in times), None)


def to_step(hit: Hit) -> Step:
    event, action = hit.event, text_at(hit.event, "event", "action")
    label = _LABELS.get(action, "")
    if action == "file.modified":
        label = _OPERATIONS.get(text_at(event, "file", "operation"), "edited")
    elif action == "tool.invoked" and event.get("phase") == "pre-tool":
        label = "called"
    summary, detail = _subject(event), content_of(event)
    if label in ("denied", "flagged") or action == "policy.failed":
        reason = text_at(event, "approval", "reason")
        detail = ": ".join(filter(None, dict.fromkeys([text_at(event, "message"), reason])))
    elif label == "read":
        detail = ""
    if not summary:
        summary, detail = detail or text_at(event, "message"), ""
    is_child = text_at(event, "session", "id") != hit.conversation
    subagent = (text_at(event, "gen_ai", "agent", "name") or "sub-agent") if is_child else ""
    is_diff = bool(text_at(event, "file", "diff"))
    return Step(hit.time, label, summary, detail, is_diff=is_diff, subagent=subagent)


def _call_key(event: Json) -> str:
    call = text_at(event, "gen_ai", "tool", "call", "id")
    signature = [dig(event, "tool", "name"), dig(event, "tool", "command")]
    return str([dig(event, "session", "id"), call or signature])


def _subject(event: Json) -> str:
    """Return the command, file, tool or model that an event is about, or an empty string."""
    if command := text_at(event, "command", "command"):
        code = dig(event, "command", "exit_code")
        return f"{command}  (exit {code})" if code else command
    if path := text_at(event, "file", "path"):
        paths = filter(None, [text_at(event, "file", "previous_path"), path])
        return " → ".join(each.removeprefix(text_at(event, "repository") + "/") for each in paths)
    if tool := text_at(event, "mcp", "tool"):
        name = "/".join(filter(None, [text_at(event, "mcp", "server"), tool]))
        arguments = dig(event, "gen_ai", "tool", "call", "arguments") or {}
        return f"{name} {json.dumps(arguments, ensure_ascii=False)}"
    if dig(event, "gen_ai", "usage"):
        *tokens, cost, unpriced = measures(event)[-6:]
        price = "cost unknown" if unpriced else f"${cost:.4f}"
        return f"{text_at(event, 'model')}: {sum(tokens):,} tokens, {price}"
    return text_at(event, "tool", "name")
