"""Audit log entries for the events that no hook payload carries, such as replies and usage."""

from collections.abc import Container, Sequence
from dataclasses import asdict

from handrail.agent.events import (
    Condensed,
    Event,
    HookRan,
    Prompted,
    Replied,
    Result,
    SkillActivated,
    Spent,
    ToolFinished,
)
from handrail.config.tokens import summary
from handrail.config.values import Skill
from handrail.record import Json, events, skills
from handrail.toolcalls import names


def log_entries(event: Event) -> list[Json]:
    match event:
        case Replied() if event.text:
            return [events.reply(event.text), _usage(event)]
        case Replied() | Spent():
            return [_usage(event)]
        case ToolFinished(tool=names.FINISH, outcome="ok"):
            return [events.reply(event.text)]
        case SkillActivated():
            return [skills.activated({event.name: event.text})]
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


def skill_listing(available: Sequence[Skill], preloaded: Container[str]) -> list[Json]:
    """Return the entry for the skills in an agent's system prompt, if it has any."""
    entries = {each.name: f"- {each.name}: {summary(each)}" for each in available if each.listed}
    whole = [each for each in available if each.activation == "always" or each.name in preloaded]
    always_on = {each.name: each.body for each in whole}
    return [skills.listed(entries, always_on)] if entries or always_on else []


def _usage(event: Replied | Spent) -> Json:
    counts = asdict(event.usage)
    del counts["requests"]
    usage = events.usage(event.model, **counts)
    return skills.carried_by(usage, 1) if isinstance(event, Replied) else usage
