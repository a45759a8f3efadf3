"""Repairs of hooks.json."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from handrail.check.findings import Finding
from handrail.check.repairs.json_syntax import parse_object, rename_key, wrap
from handrail.config.hooks.table import CLAUDE_ONLY_EVENTS, EVENTS, snake_case
from handrail.config.runtimes import SDK
from handrail.config.scalars import as_bool, as_int
from handrail.edits import edit_json
from handrail.text import closest

Object = dict[str, Any]

_LIKE_AN_EVENT = re.compile(r"pre|post|before|after|on[_A-Z]|.*tool", re.IGNORECASE)
_SELECTORS = {"tool", "tools", "tool_name", "pattern", "when", "if"}


def _table(root: Object) -> Object:
    table = root.get("hooks", root)
    return table if isinstance(table, dict) else {}


def _events(mapping: Object) -> list[str]:
    return [key for key in mapping if snake_case(key) in EVENTS]


def _objects(items: Any) -> list[Object]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _groups(root: Object) -> list[Object]:
    table = _table(root)
    return [group for key in _events(table) for group in _objects(table[key])]


def _hooks(root: Object) -> Iterator[Object]:
    return (hook for group in _groups(root) for hook in _objects(group.get("hooks")))


def _object_repair(change: Callable[[Object], None]) -> Callable[[str, Finding], str]:
    """Make a repair from a function that changes the file's object in place."""

    def repair(text: str, finding: Finding) -> str:
        if (root := parse_object(text)) is None:
            return text
        change(root)
        return edit_json(text, root)

    return repair


def _fix_unknown_events(text: str, finding: Finding) -> str:
    """Correct misspelt events, and move comment keys beside a `hooks` wrapper, which is allowed.

    Hooks under an event that OpenHands lacks stay where they are: moving them out of sight
    would turn a loud failure into a silent one.
    """
    if (root := parse_object(text)) is None:
        return text
    table, comments = _table(root), {}
    for key in [key for key in table if key not in _events(table)]:
        meant = closest(snake_case(key.replace("-", "_")).replace("__", "_"), EVENTS, cutoff=0.88)
        if meant and key not in CLAUDE_ONLY_EVENTS and isinstance(table[key], list):
            if (name := meant if key.islower() else EVENTS[meant]) not in table:
                rename_key(table, key, name)
        elif _is_comment(key, table[key]):
            comments[key] = table[key]
    if table is root:
        text = edit_json(text, root)
        return wrap(text, "hooks", comments) if comments else text
    movable = {key: table.pop(key) for key in comments if key not in root}
    return edit_json(text, movable | root)


def _is_comment(key: str, value: Any) -> bool:
    if key.startswith(("_", "$")) or not value:
        return True
    is_event = key in CLAUDE_ONLY_EVENTS or _LIKE_AN_EVENT.match(key)
    has_hooks = not isinstance(value, str) and re.search("command|prompt", repr(value))
    return not (is_event or has_hooks)


def _merge_spellings(root: Object) -> None:
    table = _table(root)
    first: dict[str, str] = {}
    for key in _events(table):
        if isinstance(table[key], list) and first.setdefault(snake_case(key), key) != key:
            table[first[snake_case(key)]] += table.pop(key)


def _move_into_wrapper(root: Object) -> None:
    table = root.get("hooks")
    if isinstance(table, dict):
        for key in _events(root):
            if isinstance(root[key], list) and isinstance(table.setdefault(key, []), list):
                table[key] += root.pop(key)


def _reshape(root: Object) -> None:
    """Turn a lone item into a list, and a bare command into a hook."""
    table = _table(root)
    for key in _events(table):
        groups = _as_list(table[key])
        table[key] = [{"hooks": [one]} if isinstance(one, str) else one for one in groups]
    for group in _groups(root):
        matcher = group.get("matcher", "")
        if matcher is None:
            group["matcher"] = "*"
        elif isinstance(matcher, list) and matcher and all(isinstance(x, str) for x in matcher):
            group["matcher"] = "*" if "*" in matcher else "|".join(matcher)
        if "hooks" in group:
            hooks = _as_list(group["hooks"])
            group["hooks"] = [{"command": one} if isinstance(one, str) else one for one in hooks]


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _nest_flat_entries(root: Object) -> None:
    for group in _groups(root):
        if "command" in group and group.keys() & _SELECTORS:
            continue  # it is meant for some calls, and would start to run for all of them
        if "hooks" not in group and group.keys() & {"command", "prompt", "system_prompt"}:
            _respell(group, ["matcher"])
            group["hooks"] = [{key: group.pop(key) for key in list(group) if key != "matcher"}]


def _respell_keys(root: Object) -> None:
    for group in _groups(root):
        _respell(group, ["matcher", "hooks"])
    for hook in _hooks(root):
        _respell(hook, SDK.hook_fields)


def _respell(mapping: Object, known: Iterable[str]) -> None:
    for key in [key for key in mapping if key not in known and key[:1].isalpha()]:
        meant = closest(key, known, cutoff=0.8)
        # `timeoutMs` is no misspelling, and `comment` is not `command`.
        if meant and meant not in mapping and len(key) <= len(meant) + 1:
            rename_key(mapping, key, meant)


def _respell_types(root: Object) -> None:
    for hook in _hooks(root):
        kind = str(hook.get("type", "")).lower()
        means_command = kind in ("shell", "script", "bash") or closest(kind, ["command"], 0.8)
        if means_command and hook.get("command"):
            hook["type"] = "command"


def _round_timeouts(root: Object) -> None:
    for hook in _hooks(root):
        if isinstance(timeout := hook.get("timeout"), float) and math.isfinite(timeout):
            hook["timeout"] = math.ceil(timeout)


def _write_coerced_values(root: Object) -> None:
    for hook in _hooks(root):
        for key, convert in (("timeout", as_int), ("max_iterations", as_int), ("async", as_bool)):
            if key in hook and (value := convert(hook[key])) is not None:
                hook[key] = value


def _apply_replacement(text: str, finding: Finding) -> str:
    if finding.replacement is None or (root := parse_object(text)) is None:
        return text
    key, old, new = finding.replacement
    table = _table(root)
    is_about_tools = finding.code == "matcher-never-matches"
    for event in _events(table):
        # One matcher means different things on events with a tool and without.
        if key == "matcher" and ("tool" in event.lower()) != is_about_tools:
            continue
        for group in _objects(table[event]):
            for holder in (group, *_objects(group.get("hooks"))):
                if holder.get(key) == old:
                    holder[key] = new
    return edit_json(text, root)


REPAIRS = {
    "hooks-unknown-event": _fix_unknown_events,
    "hooks-duplicate-event": _object_repair(_merge_spellings),
    "hooks-event-beside-wrapper": _object_repair(_move_into_wrapper),
    "hooks-shape": _object_repair(_reshape),
    "hooks-flat-entry": _object_repair(_nest_flat_entries),
    "hooks-unknown-key": _object_repair(_respell_keys),
    "hooks-unknown-type": _object_repair(_respell_types),
    "hooks-field-invalid": _object_repair(_round_timeouts),
    "hooks-value-coerced": _object_repair(_write_coerced_values),
    "matcher-never-matches": _apply_replacement,
    "matcher-without-tool": _apply_replacement,
    "variable-unset": _apply_replacement,
}
