"""Parsing the table of events, matchers and hooks, from hooks.json or an agent's frontmatter."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, get_args

from handrail.config.context import Report
from handrail.config.hooks.entry import note_unknown_key, parse_hook
from handrail.config.scalars import did_you_mean
from handrail.config.values import Hook, HookEvent, HookGroup
from handrail.formats.nodes import Node

Dialect = Literal["openhands", "claude"]


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


EVENTS: dict[str, HookEvent] = {snake_case(event): event for event in get_args(HookEvent)}
CLAUDE_ONLY_EVENTS = (
    "ConfigChange",
    "CwdChanged",
    "Elicitation",
    "ElicitationResult",
    "FileChanged",
    "InstructionsLoaded",
    "Notification",
    "PermissionDenied",
    "PermissionRequest",
    "PostCompact",
    "PostToolBatch",
    "PostToolUseFailure",
    "PreCompact",
    "Setup",
    "StopFailure",
    "SubagentStart",
    "SubagentStop",
    "TaskCompleted",
    "TaskCreated",
    "TeammateIdle",
    "UserPromptExpansion",
    "WorktreeCreate",
    "WorktreeRemove",
)


def parse_table(root: Node, report: Report, dialect: Dialect = "openhands") -> list[HookGroup]:
    """Return every group that can be parsed. None of them applies if the report is rejected."""
    table = _unwrap(root, report)
    expected = 'an object such as {"PreToolUse": [...]}'
    if not _expect(dict, table, "The table of hooks", expected, report):
        return []
    groups: list[HookGroup] = []
    spellings: dict[HookEvent, str] = {}
    for key, entries in table.children.items():
        if not (event := EVENTS.get(snake_case(str(key)))):
            _report_unknown_event(str(key), entries.line, dialect, report)
            continue
        if (first := spellings.setdefault(event, key)) != key:
            cause = f"`{key}` and `{first}` are the same event"
            report.reject("hooks-duplicate-event", entries.line, cause, "Merge the two lists.")
        if _expect(list, entries, f"`{key}`", "a list of {matcher, hooks} objects", report):
            template = Hook(event, "*", report.origin, dialect=dialect)
            groups += [
                group for each in entries.items if (group := _parse_group(each, template, report))
            ]
    return groups


def flatten(groups: Iterable[HookGroup]) -> tuple[Hook, ...]:
    return tuple(hook for group in groups for hook in group.hooks)


def _unwrap(root: Node, report: Report) -> Node:
    if not (table := root.child("hooks")):
        return root
    for key, node in root.children.items():
        if snake_case(str(key)) in EVENTS:
            message = f"`{key}` stands beside the `hooks` wrapper, so its hooks never run."
            report.note("hooks-event-beside-wrapper", node.line, message, "Move it inside `hooks`.")
    return table


def _report_unknown_event(key: str, line: int, dialect: Dialect, report: Report) -> None:
    if key in CLAUDE_ONLY_EVENTS and dialect == "claude":
        message = f"`{key}` is an event of Claude Code alone, so its hooks never run."
        report.note("hooks-event-unsupported", line, message, "Move them to another event.")
    elif key in CLAUDE_ONLY_EVENTS:
        cause = f"`{key}` is an event of Claude Code that OpenHands does not have"
        report.reject("hooks-unknown-event", line, cause, "Remove it.")
    else:
        otherwise = 'Remove it, or wrap the events in {"hooks": {...}} and keep it outside.'
        fix = did_you_mean(key, EVENTS.values(), otherwise)
        report.reject("hooks-unknown-event", line, f"`{key}` is not a hook event", fix)


def _parse_group(node: Node, template: Hook, report: Report) -> HookGroup | None:
    if not _expect(dict, node, "An event's entry", "an object with `matcher` and `hooks`", report):
        return None
    matcher, entries = node.child("matcher"), node.child("hooks")
    if matcher and _expect(str, matcher, "`matcher`", 'a string ("*" for every tool)', report):
        template = replace(template, matcher=matcher.value)
    if not entries and node.child("command", "prompt", "system_prompt"):
        message = "The hook stands directly in the event's list, so it never runs."
        report.note("hooks-flat-entry", node.line, message, 'Wrap it: {"hooks": [{...}]}.')
    else:
        for key, child in node.children.items():
            if key not in ("matcher", "hooks"):
                note_unknown_key(key, child, ("matcher", "hooks"), report)
    hooks = []
    if entries and _expect(list, entries, "`hooks`", "a list of hooks", report):
        for entry in entries.items:
            if _expect(dict, entry, "A hook", 'an object such as {"command": "..."}', report):
                hooks.append(parse_hook(entry, template, report))
    return HookGroup(
        template.event, template.matcher, report.at((matcher or node).line), tuple(hooks)
    )


def _expect(kind: type, node: Node, what: str, expected: str, report: Report) -> bool:
    """Return whether `node` holds a `kind`, and reject the file if not."""
    if not isinstance(node.value, kind):
        report.reject("hooks-shape", node.line, f"{what} is {node.kind}", f"Make it {expected}.")
    return isinstance(node.value, kind)
