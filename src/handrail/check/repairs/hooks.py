"""Repairs of hooks.json."""

import math
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from handrail.check.findings import Finding
from handrail.check.repairs.json_syntax import on_object, rename, top_object, wrapped
from handrail.config.hooks.table import CLAUDE_ONLY_EVENTS, EVENTS, snake_case
from handrail.config.runtimes import SDK
from handrail.config.scalars import as_bool, as_int
from handrail.edits import edit_json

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


def _meant(word: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    return next(iter(get_close_matches(word, list(known), n=1, cutoff=cutoff)), None)


def settle_unknown_events(text: str, finding: Finding) -> str:
    """A misspelt event is respelt. A remark moves beside a `hooks` wrapper, where it is allowed.

    Hooks under an event that OpenHands lacks stay where they are: moving them out of sight
    would turn a loud failure into a silent one.
    """
    if (root := top_object(text)) is None:
        return text
    table, remarks = _table(root), {}
    for key in [key for key in table if key not in _events(table)]:
        meant = _meant(snake_case(key.replace("-", "_")).replace("__", "_"), EVENTS, 0.88)
        if meant and key not in CLAUDE_ONLY_EVENTS and isinstance(table[key], list):
            if (name := meant if key.islower() else EVENTS[meant]) not in table:
                rename(table, key, name)
        elif _is_remark(key, table[key]):
            remarks[key] = table[key]
    if table is root:
        text = edit_json(text, root)
        return wrapped(text, "hooks", remarks) if remarks else text
    movable = {key: table.pop(key) for key in remarks if key not in root}
    return edit_json(text, movable | root)


def _is_remark(key: str, value: Any) -> bool:
    if key.startswith(("_", "$")) or not value:
        return True
    is_event = key in CLAUDE_ONLY_EVENTS or _LIKE_AN_EVENT.match(key)
    has_hooks = not isinstance(value, str) and re.search("command|prompt", repr(value))
    return not (is_event or has_hooks)


@on_object
def merge_spellings(root: Object, finding: Finding) -> None:
    table = _table(root)
    first: dict[str, str] = {}
    for key in _events(table):
        if isinstance(table[key], list) and first.setdefault(snake_case(key), key) != key:
            table[first[snake_case(key)]] += table.pop(key)


@on_object
def move_into_wrapper(root: Object, finding: Finding) -> None:
    table = root.get("hooks")
    for key in _events(root) if isinstance(table, dict) else ():
        if isinstance(root[key], list) and isinstance(_table(root).setdefault(key, []), list):
            _table(root)[key] += root.pop(key)


@on_object
def reshape(root: Object, finding: Finding) -> None:
    """A lone item becomes a list, and a bare command a hook."""
    table = _table(root)
    for key in _events(table):
        groups = _listed(table[key])
        table[key] = [{"hooks": [one]} if isinstance(one, str) else one for one in groups]
    for group in _groups(root):
        matcher = group.get("matcher", "")
        if matcher is None:
            group["matcher"] = "*"
        elif isinstance(matcher, list) and matcher and all(isinstance(x, str) for x in matcher):
            group["matcher"] = "*" if "*" in matcher else "|".join(matcher)
        if "hooks" in group:
            hooks = _listed(group["hooks"])
            group["hooks"] = [{"command": one} if isinstance(one, str) else one for one in hooks]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


@on_object
def nest_flat_entries(root: Object, finding: Finding) -> None:
    for group in _groups(root):
        if "command" in group and group.keys() & _SELECTORS:
            continue  # meant for some calls, it would come alive for them all
        if "hooks" not in group and group.keys() & {"command", "prompt", "system_prompt"}:
            _respell(group, ["matcher"])
            group["hooks"] = [{key: group.pop(key) for key in list(group) if key != "matcher"}]


@on_object
def respell_keys(root: Object, finding: Finding) -> None:
    for group in _groups(root):
        _respell(group, ["matcher", "hooks"])
    for hook in _hooks(root):
        _respell(hook, SDK.hook_fields)


def _respell(mapping: Object, known: Iterable[str]) -> None:
    for key in [key for key in mapping if key not in known and key[:1].isalpha()]:
        meant = _meant(key.lower(), known)
        # `timeoutMs` is no misspelling, and `comment` is not `command`.
        if meant and meant not in mapping and len(key) <= len(meant) + 1:
            rename(mapping, key, meant)


@on_object
def respell_types(root: Object, finding: Finding) -> None:
    for hook in _hooks(root):
        kind = str(hook.get("type", "")).lower()
        if hook.get("command") and (
            kind in ("shell", "script", "bash") or _meant(kind, ["command"])
        ):
            hook["type"] = "command"


@on_object
def round_timeouts(root: Object, finding: Finding) -> None:
    for hook in _hooks(root):
        if isinstance(timeout := hook.get("timeout"), float) and math.isfinite(timeout):
            hook["timeout"] = math.ceil(timeout)


@on_object
def write_real_values(root: Object, finding: Finding) -> None:
    for hook in _hooks(root):
        for key, convert in (("timeout", as_int), ("max_iterations", as_int), ("async", as_bool)):
            if key in hook and (value := convert(hook[key])) is not None:
                hook[key] = value


@on_object
def swap(root: Object, finding: Finding) -> None:
    if finding.swap is None:
        return
    key, old, new = finding.swap
    table = _table(root)
    for event in _events(table):
        # One matcher means different things on events with a tool and without.
        if key == "matcher" and ("tool" in event.lower()) == (
            finding.code == "matcher-without-tool"
        ):
            continue
        for group in _objects(table[event]):
            for holder in (group, *_objects(group.get("hooks"))):
                if holder.get(key) == old:
                    holder[key] = new
