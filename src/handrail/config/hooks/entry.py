"""Parsing and validating one hook, the innermost object of a hooks file."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from handrail.config.context import Report
from handrail.config.scalars import as_bool, as_int, did_you_mean, is_strings
from handrail.config.values import Hook
from handrail.formats.nodes import Node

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


def parse_hook(node: Node, template: Hook, report: Report) -> Hook:
    """Parse a hook with `template`'s event, matcher and dialect. Bad values keep their default."""
    values: dict[str, Any] = {}
    valid = True
    for key, child in node.children.items():
        name = "async" if key == "async_" and "async" not in node.children else key
        if name not in _FIELDS:
            note_unknown_key(key, child, tuple(_FIELDS), report)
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


def note_unknown_key(key: object, node: Node, known: tuple[str, ...], report: Report) -> None:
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
