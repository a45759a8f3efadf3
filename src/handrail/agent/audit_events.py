"""Audit log entries for the events that no hook payload carries, such as replies and usage."""

from dataclasses import asdict

from handrail.agent.events import (
    Condensed,
    Event,
    HookRan,
    Prompted,
    Replied,
    Result,
    Spent,
    ToolFinished,
)
from handrail.record import Json, events
from handrail.toolcalls import names


def log_entries(event: Event) -> list[Json]:
    match event:
        case Replied() if event.text:
            return [events.reply(event.text), _usage(event)]
        case Replied() | Spent():
            return [_usage(event)]
        case ToolFinished(tool=names.FINISH, outcome="ok"):
            return [events.reply(event.text)]
        case HookRan() if event.problem:
            return [events.hook_failed(event.event, event.hook, event.problem)]
        case Condensed():
            return [events.condensation(event.text)]
        case Prompted(source="user") if event.agent:
            return [events.subagent_started(event.text)]
        case Result() if event.agent:
            return [events.subagent_stopped(event.status)]
        case Result() if event.status not in ("finished", "interrupted", "blocked"):
            return [events.error(event.status, event.message)]
    return []


def _usage(event: Replied | Spent) -> Json:
    counts = asdict(event.usage)
    del counts["requests"]
    return events.usage(event.model, **counts)
