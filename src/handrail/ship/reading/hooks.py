"""Read OpenHands, Claude Code and Cursor hooks, wrapping the last two in adapters."""

import math
import re
from collections.abc import Iterator
from typing import Any

from handrail.config.hooks.matchers import matches
from handrail.config.hooks.table import EVENTS, snake_case
from handrail.config.runtimes import SDK
from handrail.config.values import TOOL_EVENTS
from handrail.errors import HandrailError
from handrail.ship import hook_commands
from handrail.ship.bundle import Bundle, Hook, Item, Json, Server
from handrail.ship.folder import Folder
from handrail.ship.hook_commands import CLAUDE_HOOK, CURSOR_HOOK, SUPPORT_DIR, TOOL_RULES
from handrail.ship.scripts import require_scripts
from handrail.standalone import claude_hook
from handrail.toolcalls.names import APPLY_PATCH

_CLAUDE_TIMEOUT = 600  # its default, where OpenHands' is 60
_GUARDS = re.compile(r'"(?:command|prompt)"\s*:|"deny"\s*:\s*\[\s*"')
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
    if not bundle.folder.has(source):
        return
    if reason := bundle.folder.leaves_out(source):
        leave_out_hooks(bundle, source, reason)
        return
    with bundle.track_entries(source, "hooks"):
        document = bundle.folder.json(source)
        read_hook_table(bundle, source, document.get("hooks", document))


def leave_out_hooks(bundle: Bundle, source: str, reason: str, *, expected: bool = False) -> None:
    """Report a private hooks or settings file. Losing its hooks fails, unless `expected`."""
    try:
        guards = bool(_GUARDS.search(Folder(bundle.folder.root).text(source)))
    except (HandrailError, OSError):
        guards = True
    if guards:
        reason += "; its hooks and deny rules will not apply"
    if failed := guards and not expected:
        reason += f" unless you commit it or pass --include {source}"
    bundle.items.append(Item(source, "file", reason=reason, failed=failed))


def read_hook_table(bundle: Bundle, source: str, table: object) -> list[Item]:
    """Add and return an item for each hook. Read servers first, since matchers may name them."""
    items = []
    for event, number, matcher, entry in _entries(source, table):
        with bundle.track(f"{source}#{event}[{number}]", "hook") as item:
            items.append(item)
            if not isinstance(entry, dict):
                raise HandrailError("it is not an object")
            item.name = hook_commands.without_prelude(str(entry.get("command") or ""))
            read = _from_cursor if bundle.dialect == "cursor" else _from_shared_format
            read(bundle, item, event, matcher, entry)
            if isinstance(item.content, Hook):
                require_scripts(bundle, item.content.command)
    return items


def rule_hook(bundle: Bundle, mode: str, rules: list[str]) -> Hook | None:
    """Return a hook that enforces Claude Code permission rules, or None if no tool matches."""
    names = dict.fromkeys(rule.partition("(")[0] for rule in rules)
    if names.keys() & {"Edit", "Write", "MultiEdit"}:
        names |= dict.fromkeys(("Edit", "Write"))
    globs = (re.sub(r"^(mcp__.*?)\*?$", r"\1*", name) for name in names)  # a server has many tools
    matcher = "|".join(re.sub(r"[^\w*-]", ".", glob).replace("*", ".*") for glob in globs)
    tools = _openhands_matcher(matcher)
    adapters = (_claude_adapter(bundle, "PreToolUse", matcher), (TOOL_RULES, mode, *rules))
    return Hook("PreToolUse", matcher=tools, command="", adapters=adapters) if tools else None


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


def _from_shared_format(bundle: Bundle, item: Item, name: str, matcher: str, entry: Json) -> None:
    """Convert a hook in the table format that OpenHands and Claude Code share."""
    event = EVENTS.get(snake_case(name))
    if not event:
        item.skip(f"OpenHands has no {name} event")
    elif bundle.dialect or _names_only_claude_tools(event, matcher):
        _from_claude(bundle, item, event, matcher, entry)
    elif "handrail-hook" in item.name or (SUPPORT_DIR in str(entry) and not bundle.is_plugin):
        item.skip("Handrail installed it for this project alone")
    else:
        settings = {key: value for key, value in entry.items() if key not in ("command", "matcher")}
        command = _shell_command(entry) if entry.get("type", "command") == "command" else ""
        item.content = Hook(event, matcher or "*", hook_commands.without_prelude(command), settings)
        hook_commands.unwrap_adapters(item.content)


def _from_claude(bundle: Bundle, item: Item, event: str, matcher: str, entry: Json) -> None:
    tools = _openhands_matcher(matcher) if event in TOOL_EVENTS else "*"
    trigger = {"SessionStart": "startup", "SessionEnd": "other"}.get(event)
    if entry.get("type", "command") != "command":
        item.skip(f"it is of type {entry['type']}, and only commands run in every OpenHands")
    elif not tools:
        item.skip(f"OpenHands has no tool like {matcher}")
    elif trigger and not claude_hook.matches(matcher, trigger):
        item.skip(f"OpenHands has no {event} event for {matcher}")
    else:
        adapters = [_claude_adapter(bundle, event, matcher)]
        if entry.get("if") and event in TOOL_EVENTS:
            adapters.append((TOOL_RULES, "if", str(entry["if"])))
        settings = _hook_settings({"timeout": _CLAUDE_TIMEOUT} | entry)
        _set_adapted(item, Hook(event, tools, _shell_command(entry), settings, tuple(adapters)))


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
        if entry.get("failClosed"):
            options.append("--fail-closed")
        adapters = (_claude_adapter(bundle, event, tools), (CURSOR_HOOK, *options, name))
        command, settings = _shell_command(entry), _hook_settings(entry)
        _set_adapted(item, Hook(event, _openhands_matcher(tools), command, settings, adapters))


def _set_adapted(item: Item, hook: Hook) -> None:
    item.content = hook
    item.changes.append("runs through the adapter")
    if hook.event == "PostToolUse":
        item.changes.append("OpenHands does not show its reply to the model")


def _openhands_matcher(matcher: str) -> str:
    """Translate a Claude Code matcher to OpenHands tool names; empty if it selects none."""
    if matcher in ("", "*", ".*") or "mcp" in matcher:
        return "*"  # an MCP tool is known by its payload, not by its name
    counterparts = [(ours.split()[0], theirs) for ours, (theirs, _) in claude_hook.TOOLS.items()]
    counterparts += [(APPLY_PATCH, "Edit"), (APPLY_PATCH, "Write")]
    chosen = [ours for ours, theirs in counterparts if claude_hook.matches(matcher, theirs)]
    chosen += [name for name in matcher.split("|") if name in SDK.tools]
    return "|".join(dict.fromkeys(chosen))


def _names_only_claude_tools(event: str, matcher: str) -> bool:
    selects_none = event in TOOL_EVENTS and not any(matches(matcher, tool) for tool in SDK.tools)
    return selects_none and _openhands_matcher(matcher) not in ("", "*")


def _claude_adapter(bundle: Bundle, event: str, matcher: str) -> tuple[str, ...]:
    if event not in TOOL_EVENTS:
        return (CLAUDE_HOOK,)
    words = ["--matcher", matcher] if matcher not in ("", "*") else []
    if (servers := bundle.contents(Server)) and _openhands_matcher(matcher) == "*":
        words += ["--servers", ",".join(item.name for item, _ in servers)]
    return (CLAUDE_HOOK, *words)


def _shell_command(entry: Json) -> str:
    command, arguments = entry.get("command"), entry.get("args")
    if not isinstance(command, str) or not command.strip():
        raise HandrailError("it has no command")
    if not isinstance(arguments, list):
        return command
    special = re.compile(r'["\\`]|\$(?!\{CLAUDE_)')
    words = (special.sub(r"\\\g<0>", str(word)) for word in (command, *arguments))
    return " ".join(f'"{word}"' for word in words)


def _hook_settings(entry: Json) -> Json:
    settings: Json = {"type": "command"}
    timeout = entry.get("timeout")
    if isinstance(timeout, int | float) and 0 < timeout < math.inf:
        settings["timeout"] = math.ceil(timeout)
    if entry.get("async") is True:
        settings["async"] = True
    return settings
