"""Tables of hooks, in the dialects of OpenHands, Claude Code and Cursor."""

import math
import re
from collections.abc import Iterator
from typing import Any

from handrail.config.hooks.matchers import matches
from handrail.config.hooks.table import EVENTS, snake_case
from handrail.config.runtimes import SDK
from handrail.config.values import TOOL_EVENTS
from handrail.errors import HandrailError
from handrail.ship.adapters import CLAUDE, CURSOR, RULES
from handrail.ship.bundle import Bundle, Hook, Item, Json, Server
from handrail.ship.commands import SUPPORT, read_back, without_prelude
from handrail.ship.scripts import check_present
from handrail.standalone import claude_hook

_CLAUDE_TIMEOUT = 600  # its default, where OpenHands' is 60
_CURSOR_EVENTS = {
    "sessionStart": ("SessionStart", ""),
    "sessionEnd": ("SessionEnd", ""),
    "beforeSubmitPrompt": ("UserPromptSubmit", ""),
    "stop": ("Stop", ""),
    "preToolUse": ("PreToolUse", ""),
    "postToolUse": ("PostToolUse", ""),
    "beforeShellExecution": ("PreToolUse", "Bash"),
    "afterShellExecution": ("PostToolUse", "Bash"),
    "beforeMCPExecution": ("PreToolUse", "mcp__.*"),
    "afterMCPExecution": ("PostToolUse", "mcp__.*"),
    "beforeReadFile": ("PreToolUse", "Read"),
    "afterFileEdit": ("PostToolUse", "Edit|Write"),
}


def read_hooks_file(bundle: Bundle, source: str) -> None:
    if bundle.folder.has(source):
        with bundle.reading_entries(source, "hooks"):
            document = bundle.folder.json(source)
            read_table(bundle, source, document.get("hooks", document))


def read_table(bundle: Bundle, source: str, table: object) -> list[Item]:
    """An item for each hook. The servers must have been read first: matchers may name them."""
    items = []
    for event, number, matcher, entry in _entries(source, table):
        with bundle.reading(f"{source}#{event}[{number}]", "hook") as item:
            items.append(item)
            if not isinstance(entry, dict):
                raise HandrailError("it is not an object")
            item.name = without_prelude(str(entry.get("command") or ""))
            read = _from_cursor if bundle.dialect == "cursor" else _from_claude_or_openhands
            read(bundle, item, event, matcher, entry)
            if isinstance(item.content, Hook):
                check_present(bundle, item.content.command)
    return items


def rule_hook(bundle: Bundle, mode: str, rules: list[str]) -> Hook | None:
    """A hook that holds tool calls to Claude Code's permission rules."""
    names = dict.fromkeys(rule.partition("(")[0] for rule in rules)
    if names.keys() & {"Edit", "Write", "MultiEdit"}:
        names |= dict.fromkeys(("Edit", "Write"))
    globs = (re.sub(r"^(mcp__.*?)\*?$", r"\1*", name) for name in names)  # a server has many tools
    matcher = "|".join(re.sub(r"[^\w*-]", ".", glob).replace("*", ".*") for glob in globs)
    tools = _tools(matcher)
    adapters = (_claude_adapter(bundle, matcher), (RULES, mode, *rules))
    return Hook("PreToolUse", tools, "", {}, adapters) if tools else None


def _entries(source: str, table: object) -> Iterator[tuple[str, int, str, Any]]:
    if not isinstance(table, dict):
        raise HandrailError(f"the hooks in {source} must be an object of events")
    for event, groups in table.items():
        if event in ("$schema", "version", "description"):
            continue
        found = []
        for group in groups if isinstance(groups, list) else [groups]:
            fields = group if isinstance(group, dict) else {}
            inner = fields["hooks"] if isinstance(fields.get("hooks"), list) else [group]
            found += [(str(fields.get("matcher") or ""), entry) for entry in inner]
        yield from ((str(event), number, *each) for number, each in enumerate(found, 1))


def _from_claude_or_openhands(
    bundle: Bundle, item: Item, name: str, matcher: str, entry: Json
) -> None:
    event = EVENTS.get(snake_case(name))
    if not event:
        item.skip(f"OpenHands has no {name} event")
    elif bundle.dialect or _names_only_claude_tools(event, matcher):
        _from_claude(bundle, item, event, matcher, entry)
    elif "handrail-hook" in item.name or (SUPPORT in str(entry) and not bundle.is_plugin):
        item.skip("Handrail installed it for this project alone")
    else:
        settings = {key: value for key, value in entry.items() if key not in ("command", "matcher")}
        command = _command(entry) if entry.get("type", "command") == "command" else ""
        item.content = hook = Hook(event, matcher or "*", without_prelude(command), settings)
        read_back(hook)


def _from_claude(bundle: Bundle, item: Item, event: str, matcher: str, entry: Json) -> None:
    tools = _tools(matcher) if event in TOOL_EVENTS else "*"
    occasion = {"SessionStart": "startup", "SessionEnd": "other"}.get(event)
    if entry.get("type", "command") != "command":
        item.skip(f"it is of type {entry['type']}, and only commands run in every OpenHands")
    elif not tools:
        item.skip(f"OpenHands has no tool like {matcher}")
    elif occasion and not claude_hook.matches(matcher, occasion):
        item.skip(f"OpenHands has no {event} event for {matcher}")
    else:
        adapters = [_claude_adapter(bundle, matcher) if event in TOOL_EVENTS else (CLAUDE,)]
        if entry.get("if") and event in TOOL_EVENTS:
            adapters.append((RULES, "if", str(entry["if"])))
        settings = _settings({"timeout": _CLAUDE_TIMEOUT} | entry)
        _adapted(item, Hook(event, tools, _command(entry), settings, tuple(adapters)))


def _from_cursor(bundle: Bundle, item: Item, name: str, matcher: str, entry: Json) -> None:
    if name not in _CURSOR_EVENTS:
        item.skip(f"OpenHands has no event like {name}")
    elif entry.get("type", "command") != "command":
        item.skip(f"it is of type {entry['type']}, and only commands run in every OpenHands")
    else:
        event, tools = _CURSOR_EVENTS[name]
        try:
            re.compile("" if matcher == "*" else matcher)
        except re.error as error:
            raise HandrailError(f"Python cannot read its matcher: {error}") from None
        options = [f"--matcher={matcher}"] if matcher not in ("", "*") else []
        options += ["--fail-closed"] if entry.get("failClosed") else []
        outer = _claude_adapter(bundle, tools) if event in TOOL_EVENTS else (CLAUDE,)
        adapters = (outer, (CURSOR, *options, name))
        _adapted(item, Hook(event, _tools(tools), _command(entry), _settings(entry), adapters))


def _adapted(item: Item, hook: Hook) -> None:
    item.content = hook
    item.changes.append("runs through the adapter")
    if hook.event == "PostToolUse":
        item.changes.append("OpenHands does not show its reply to the model")


def _tools(matcher: str) -> str:
    """The OpenHands tools that a Claude Code matcher can select, as a matcher; empty if none."""
    if matcher in ("", "*", ".*") or "mcp" in matcher:
        return "*"  # an MCP tool is known by its payload, not by its name
    counterparts = [(ours.split()[0], theirs) for ours, (theirs, _) in claude_hook.TOOLS.items()]
    counterparts += [("apply_patch", "Edit"), ("apply_patch", "Write")]
    chosen = [ours for ours, theirs in counterparts if claude_hook.matches(matcher, theirs)]
    return "|".join(
        dict.fromkeys(chosen + [name for name in matcher.split("|") if name in SDK.tools])
    )


def _names_only_claude_tools(event: str, matcher: str) -> bool:
    dead = event in TOOL_EVENTS and not any(matches(matcher, tool) for tool in SDK.tools)
    return dead and _tools(matcher) not in ("", "*")


def _claude_adapter(bundle: Bundle, matcher: str) -> tuple[str, ...]:
    words = [CLAUDE, "--matcher", matcher] if matcher not in ("", "*") else [CLAUDE]
    if (servers := bundle.contents(Server)) and _tools(matcher) == "*":
        words += ["--servers", ",".join(item.name for item, _ in servers)]
    return tuple(words)


def _command(entry: Json) -> str:
    command, arguments = entry.get("command"), entry.get("args")
    if not isinstance(command, str) or not command.strip():
        raise HandrailError("it has no command")
    if not isinstance(arguments, list):
        return command
    words = (
        re.sub(r'["\\`]|\$(?!\{CLAUDE_)', r"\\\g<0>", str(word)) for word in (command, *arguments)
    )
    return " ".join(f'"{word}"' for word in words)


def _settings(entry: Json) -> Json:
    settings: Json = {"type": "command"}
    timeout = entry.get("timeout")
    if isinstance(timeout, int | float) and 0 < timeout < math.inf:
        settings["timeout"] = math.ceil(timeout)
    return settings | ({"async": True} if entry.get("async") is True else {})
