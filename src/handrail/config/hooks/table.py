"""Parsing the table of events, matchers and hooks, from hooks.json or an agent's frontmatter."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal, get_args

from handrail.config.context import Report
from handrail.config.scalars import as_bool, as_int, did_you_mean, is_strings
from handrail.config.values import Hook, HookEvent, HookGroup
from handrail.formats.nodes import Node

Dialect = Literal["openhands", "claude"]

_Convert = Callable[[Any], Any]
_TEXT: tuple[str, _Convert] = ("a string", lambda value: value if isinstance(value, str) else None)
# By key in the file: the field of Hook, what it must be, and a converter that gives None if not.
_FIELDS: dict[str, tuple[str, str, _Convert]] = {
    "type": ("type", *_TEXT),
    "command": ("command", *_TEXT),
    "name": ("name", *_TEXT),
    "prompt": ("prompt", *_TEXT),
    "system_prompt": ("system_prompt", *_TEXT),
    "timeout": ("timeout", "a whole number of seconds", as_int),
    "max_iterations": ("max_iterations", "a whole number", as_int),
    "async": ("background", "true or false", as_bool),
    "tools": ("tools", "a list of strings", lambda value: value if is_strings(value) else None),
}
_NULLABLE = ("name", "prompt", "system_prompt")
_COMMENT_KEYS = ("comment", "description", "statusMessage")


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


EVENTS: dict[str, HookEvent] = {snake_case(event): event for event in get_args(HookEvent)}
CLAUDE_ONLY_EVENTS = (
    *("ConfigChange", "CwdChanged", "FileChanged", "InstructionsLoaded", "Setup"),
    *("Elicitation", "ElicitationResult", "Notification", "UserPromptExpansion"),
    *("PermissionDenied", "PermissionRequest", "PostToolBatch", "PostToolUseFailure"),
    *("PreCompact", "PostCompact", "StopFailure", "WorktreeCreate", "WorktreeRemove"),
    *("SubagentStart", "SubagentStop", "TaskCompleted", "TaskCreated", "TeammateIdle"),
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
            groups += filter(None, (_parse_group(each, template, report) for each in entries.items))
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
        if isinstance(command := node.value.get("command"), str):
            meant = replace(template, origin=report.at(node.line), command=command)
            report.context.refused_hooks.append(meant)
    else:
        for key, child in node.children.items():
            if key not in ("matcher", "hooks"):
                _note_unknown_key(key, child, ("matcher", "hooks"), report)
    hooks = []
    if entries and _expect(list, entries, "`hooks`", "a list of hooks", report):
        for entry in entries.items:
            if _expect(dict, entry, "A hook", 'an object such as {"command": "..."}', report):
                hooks.append(_parse_hook(entry, template, report))
    origin = report.at((matcher or node).line)
    return HookGroup(template.event, template.matcher, origin, tuple(hooks))


def _expect(kind: type, node: Node, what: str, expected: str, report: Report) -> bool:
    """Return whether `node` holds a `kind`, and reject the file if not."""
    if not isinstance(node.value, kind):
        report.reject("hooks-shape", node.line, f"{what} is {node.kind}", f"Make it {expected}.")
    return isinstance(node.value, kind)


def _parse_hook(node: Node, template: Hook, report: Report) -> Hook:
    """Parse a hook with `template`'s event, matcher and dialect. Bad values keep their default."""
    values: dict[str, Any] = {}
    valid = True
    for key, child in node.children.items():
        name = "async" if key == "async_" and "async" not in node.children else key
        if name not in _FIELDS:
            _note_unknown_key(key, child, tuple(_FIELDS), report)
        elif name in _NULLABLE and child.value is None:
            continue
        elif name in report.runtime.hook_fields:
            valid &= _store_field(name, child, values, report)
    if "tools" in values:
        values["tools"] = tuple(values["tools"])
    if (kind := values.get("type", "command")) not in report.runtime.hook_types:
        del values["type"]
        cause = f"There is no hook type `{kind}`"
        fix = did_you_mean(kind, report.runtime.hook_types, "Use a hook of type `command`.")
        report.reject("hooks-unknown-type", node.children["type"].line, cause, fix)
        valid = False
    hook = replace(template, origin=report.at(node.line), **values)
    if valid:
        _check_combination(hook, node, report)
    return hook


def _note_unknown_key(key: object, node: Node, known: tuple[str, ...], report: Report) -> None:
    """Report an unknown key, unless it is clearly a comment: JSON has no other way to write one."""
    if key not in _COMMENT_KEYS and not str(key).startswith(("_", "$", "//", "#")):
        fix = did_you_mean(str(key), known, "Remove it.")
        message = f"`{key}` means nothing here, so it is ignored."
        report.note("hooks-unknown-key", node.line, message, fix)


def _store_field(name: str, node: Node, values: dict[str, Any], report: Report) -> bool:
    """Store a field's converted value in `values`, and return whether it is valid."""
    field, expected, convert = _FIELDS[name]
    if (value := convert(node.value)) is None:
        cause = f"`{name}` must be {expected}"
        report.reject("hooks-field-invalid", node.line, cause, f"Make it {expected}.")
        return False
    if type(value) is not type(node.value):
        written = str(value).lower()
        message = f"`{name}` is {node.kind}, which is taken to mean {written}."
        report.note("hooks-value-coerced", node.line, message, f"Write {written}.")
    values[field] = value
    return True


def _check_combination(hook: Hook, node: Node, report: Report) -> None:
    if hook.timeout <= 0:
        message = f"A timeout of {hook.timeout} ends the hook at once, so it can never deny."
        fix = "Give it a positive number of seconds, or remove it for 60."
        report.note("hooks-timeout-not-positive", node.children["timeout"].line, message, fix)
    if hook.type == "command" or not report.runtime.model_hooks:
        if not hook.command and (report.runtime.model_hooks or not node.child("command")):
            fix = "Add one." if hook.type == "command" else "Only command hooks work here: use one."
            report.reject("hooks-field-missing", node.line, "The hook has no `command`", fix)
        return
    if hook.type == "prompt" and not hook.prompt:
        report.reject("hooks-field-missing", node.line, "The hook has no `prompt`", "Add one.")
    if hook.type == "agent" and not hook.system_prompt:
        message = "The agent hook has no `system_prompt`, so it is not told what to look for."
        report.note("hooks-agent-without-prompt", node.line, message, "Add a `system_prompt`.")
    for key, is_set in (("command", hook.command), ("async", hook.background)):
        if is_set:
            line = (node.child(key) or node).line
            cause = f"A hook of type `{hook.type}` cannot have `{key}`"
            report.reject("hooks-field-conflict", line, cause, f"Remove `{key}`, or `type`.")
