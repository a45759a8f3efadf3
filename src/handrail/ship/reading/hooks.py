"""Read OpenHands, Claude Code and Cursor hooks, wrapping the last two in adapters.

A converter pops each key that it carries over, and whatever is left is named in the report.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

from handrail.config.hooks.matchers import matches
from handrail.config.hooks.table import EVENTS, snake_case
from handrail.config.runtimes import SDK
from handrail.config.scalars import as_bool, as_float
from handrail.config.values import TOOL_EVENTS
from handrail.errors import HandrailError
from handrail.ship import hook_commands
from handrail.ship.bundle import Bundle, Hook, Item, Json, Server
from handrail.ship.folder import Folder
from handrail.ship.hook_commands import (
    CLAUDE_HOOK,
    CURSOR_HOOK,
    FAIL_CLOSED,
    SUPPORT_DIR,
    TOOL_RULES,
)
from handrail.ship.scripts import require_scripts
from handrail.standalone import claude_hook
from handrail.toolcalls.names import APPLY_PATCH

_CLAUDE_TIMEOUT, _OPENHANDS_TIMEOUT = 600, 60  # the defaults
_GRACE = 10  # seconds for an adapter to deny, since OpenHands allows the call on its own timeout
_BLOCKING_EVENTS = ("UserPromptSubmit", "PreToolUse", "Stop")
_ABOUT_FILE = ("$schema", "version", "description")
_FILE_RULE = re.compile(r"(Read|Edit|Write|MultiEdit)\(.+", re.DOTALL)
_ADAPTER_LIMITS = {
    "PreToolUse": "OpenHands shows the model its `additionalContext` only with a denial",
    "PostToolUse": "OpenHands does not show its reply to the model",
    "Stop": "`last_assistant_message` is empty unless the conversation is saved in its usual place",
}
_GUARDS = re.compile(r'"(?:command|prompt)"\s*:|"(?:deny|ask)"\s*:\s*\[\s*"')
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
        for key in document if "hooks" in document else ():
            if key not in ("hooks", *_ABOUT_FILE):
                bundle.skip(f"{source}#{key}", "setting", "only what is in `hooks` is read")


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
    for event, number, group, entry in _entries(source, table):
        with bundle.track(f"{source}#{event}[{number}]", "hook") as item:
            items.append(item)
            if not isinstance(entry, dict):
                raise HandrailError("it is not an object")
            item.name = hook_commands.without_prelude(str(entry.get("command") or ""))
            fields = dict(entry)
            matcher = group.get("matcher") or fields.pop("matcher", None) or ""
            if not isinstance(matcher, str):
                raise HandrailError("its `matcher` is not a string")
            read = _from_cursor if bundle.dialect == "cursor" else _from_shared_format
            read(bundle, item, event, matcher, fields)
            if isinstance(item.content, Hook):
                item.note_unread(
                    [*fields, *(key for key in group if key not in ("matcher", "hooks"))]
                )
                require_scripts(bundle, item, item.content)
    return items


def read_permissions(bundle: Bundle, source: str, permissions: object) -> None:
    if not isinstance(permissions, dict):
        raise HandrailError(f"`permissions` in {source} must be an object")
    for mode, given in permissions.items():
        with bundle.track(f"{source}#permissions.{mode}", "permissions") as item:
            if mode not in ("deny", "ask") or not given:
                item.skip("OpenHands approves by its own mode; only deny and ask rules carry over")
            elif not (isinstance(given, list) and all(isinstance(rule, str) for rule in given)):
                raise HandrailError("it is not a list of strings")
            else:
                _read_rules(bundle, item, mode, [rule.strip() for rule in given])


def _read_rules(bundle: Bundle, item: Item, mode: str, rules: list[str]) -> None:
    if broken := [rule for rule in rules if "(" in rule and not rule.endswith(")")]:
        item.failed = True
        rules = [f"{rule})" if rule in broken else rule for rule in rules]
    exceptions = [rule for rule in rules if _FILE_RULE.match(rule) and "(!" in rule]
    unknown = [rule for rule in rules if not rule_hook(bundle, mode, [rule])]
    item.content = rule_hook(bundle, mode, [rule for rule in rules if rule not in exceptions])
    if not item.content:
        item.skip(f"OpenHands has none of these tools: {', '.join(rules)}")
        return
    item.note("enforced by a hook" + (", which denies, as it cannot ask" if mode == "ask" else ""))
    item.note_unread(exceptions, "makes no exception for")
    item.note_unread(unknown, "OpenHands has no tool for")
    item.note_unread(broken, "a closing parenthesis is missing in")


def rule_hook(bundle: Bundle, mode: str, rules: list[str]) -> Hook | None:
    """Return a hook that enforces Claude Code permission rules, or None if no tool matches."""
    # Claude Code edits only what it has read, and OpenHands' editor shows the lines that it edits.
    edits = (f"Edit{rule.removeprefix('Read')}" for rule in rules if rule.startswith("Read("))
    rules = list(dict.fromkeys([*rules, *edits]))
    names = dict.fromkeys(rule.partition("(")[0] for rule in rules)
    if on_files := {found[1] for found in map(_FILE_RULE.match, rules) if found}:
        names |= dict.fromkeys(("Bash", "Grep", "Glob", "LS") if "Read" in on_files else ("Bash",))
    if names.keys() & {"Edit", "Write", "MultiEdit"}:
        names |= dict.fromkeys(("Edit", "Write"))
    globs = (re.sub(r"^(mcp__.*?)\*?$", r"\1*", name) for name in names)  # a server has many tools
    matcher = "|".join(re.sub(r"[^\w*-]", ".", glob).replace("*", ".*") for glob in globs)
    if not rules or not (tools := _openhands_matcher(matcher)):
        return None
    adapters = (_claude_adapter(bundle, "PreToolUse", matcher), (TOOL_RULES, mode, *rules))
    return _fail_closed(Hook("PreToolUse", matcher=tools, command="", adapters=adapters))


def _fail_closed(hook: Hook) -> Hook:
    """Have the hook deny if it fails, cannot start or times out."""
    seconds = hook.settings.get("timeout", _OPENHANDS_TIMEOUT)
    hook.adapters = ((*hook.adapters[0], FAIL_CLOSED, str(seconds)), *hook.adapters[1:])
    hook.settings["timeout"] = seconds + _GRACE
    return hook


def _entries(source: str, table: object) -> Iterator[tuple[str, int, Json, Any]]:
    """Yield each hook's event, its number there, the group that holds it, and the hook itself."""
    if not isinstance(table, dict):
        raise HandrailError(f"the hooks in {source} must be an object of events")
    for event, groups in table.items():
        if event in _ABOUT_FILE:
            continue
        found: list[tuple[Json, Any]] = []
        for group in groups if isinstance(groups, list) else [groups]:
            is_group = isinstance(group, dict) and isinstance(group.get("hooks"), list)
            found += [(group, entry) for entry in group["hooks"]] if is_group else [({}, group)]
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
        command = _shell_command(dict(entry)) if entry.get("type", "command") == "command" else ""
        item.content = Hook(event, matcher or "*", hook_commands.without_prelude(command), settings)
        hook_commands.unwrap_adapters(item.content)
        entry.clear()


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
            adapters.append((TOOL_RULES, "if", str(entry.pop("if"))))
        if as_bool(entry.pop("asyncRewake", False)):
            entry["async"] = True
            item.note("`asyncRewake` runs it in the background, but it cannot wake the agent")
        settings = {"type": "command", "timeout": _CLAUDE_TIMEOUT} | _hook_settings(entry)
        hook = Hook(event, tools, _shell_command(entry), settings, tuple(adapters))
        can_block = event in _BLOCKING_EVENTS and "async" not in settings
        if can_block and str(entry.get("onFailure")).lower() == "block":
            del entry["onFailure"]
            _fail_closed(hook)
        _set_adapted(item, hook)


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
        is_closed = event in ("UserPromptSubmit", "PreToolUse") and as_bool(
            entry.pop("failClosed", False)
        )
        if is_closed:
            options.append(FAIL_CLOSED)
        if event == "Stop" and "loop_limit" in entry:
            limit = math.inf if entry["loop_limit"] is None else as_float(entry["loop_limit"])
            if limit is not None:
                del entry["loop_limit"]
                options.append(f"--loop-limit={limit:g}")
        adapters = (_claude_adapter(bundle, event, tools), (CURSOR_HOOK, *options, name))
        settings = _hook_settings(entry)
        hook = Hook(event, _openhands_matcher(tools), _shell_command(entry), settings, adapters)
        _set_adapted(item, _fail_closed(hook) if is_closed else hook)


def _set_adapted(item: Item, hook: Hook) -> None:
    item.content = hook
    item.note("runs through the adapter")
    if hook_commands.fails_closed(hook):
        item.note("denies if it fails or times out")
    is_cursor = hook.adapters[-1][0] == CURSOR_HOOK
    if hook.event in _ADAPTER_LIMITS and (hook.event == "PostToolUse" or not is_cursor):
        item.note(_ADAPTER_LIMITS[hook.event])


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
    command, arguments = entry.pop("command", None), entry.get("args")
    if not isinstance(command, str) or not command.strip():
        raise HandrailError("it has no command")
    if not isinstance(arguments, list):
        return command
    del entry["args"]
    special = re.compile(r'["\\`]|\$(?!\{CLAUDE_)')
    words = (special.sub(r"\\\g<0>", str(word)) for word in (command, *arguments))
    return " ".join(f'"{word}"' for word in words)


def _hook_settings(entry: Json) -> Json:
    settings: Json = {"type": entry.pop("type", "command")}
    if 0 < (timeout := as_float(entry.get("timeout")) or 0) < math.inf:
        del entry["timeout"]
        settings["timeout"] = math.ceil(timeout)
    if as_bool(entry.get("async")) is not None and as_bool(entry.pop("async")):
        settings["async"] = True
    return settings
