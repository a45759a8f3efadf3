"""Recognise the hooks that a project has already ported to OpenHands, so that none runs twice."""

import os
import re
from pathlib import Path

from handrail.config import values
from handrail.config.hooks.matchers import matches
from handrail.shell.scripts import scripts_run
from handrail.ship.bundle import Agent, Bundle, Hook
from handrail.ship.hook_commands import CLAUDE_HOOK, fails_closed
from handrail.ship.parts import HOOKS

# A script that reads or answers with these works only through the adapter.
_FOREIGN = re.compile(
    r"hookSpecificOutput|file_path|\bBash\b|\bpermission\b|(?:CLAUDE|CURSOR)_\w+|\bblock\b[\"']"
)


def skip_ported(bundle: Bundle, existing: list[values.Hook]) -> bool:
    """Take from each hook the tools for which one of `existing` is its port. Return if one went."""
    root, before = bundle.folder.root, len(bundle.contents(Hook))
    for item, hook in bundle.contents(Hook):
        if not hook.command or fails_closed(hook):  # a port would let the call through if it failed
            continue
        ports = [each for each in existing if _is_port(each, hook, root)]
        tools = hook.matcher.split("|")
        left = [tool for tool in tools if not any(_covers(port, tool) for port in ports)]
        if left == tools:
            continue
        already = f"{HOOKS} already runs {ports[0].command}"
        if left:
            hook.matcher = "|".join(left)
            item.note(f"only for {', '.join(left)}, as {already}")
            continue
        item.skip(f"{already}; take that out to have this one converted")
        if hook.event == "PreToolUse":  # agents are given the project's own
            for _, agent in bundle.contents(Agent):
                agent.hooks = [each for each in agent.hooks if each is not hook]
    return len(bundle.contents(Hook)) < before


def _covers(port: values.Hook, tool: str) -> bool:
    is_for_all = port.matcher in ("", "*", ".*")
    return is_for_all if tool == "*" else matches(port.matcher, tool)


def _is_port(other: values.Hook, hook: Hook, root: Path) -> bool:
    """Return whether it runs the same script, or one of its name with largely its words."""
    if other.event != hook.event or (other.background and not hook.settings.get("async")):
        return False
    if CLAUDE_HOOK in other.command:  # converted from another original
        return False
    (theirs, their_text), (ours, our_text) = (_script(each.command, root) for each in (other, hook))
    if theirs != ours or not (their_text and our_text):
        return False
    if their_text == our_text:
        return not _FOREIGN.search(other.command + our_text)
    fewer, more = sorted(
        (set(re.findall(r"\w+", each)) for each in (their_text, our_text)), key=len
    )
    return len(fewer & more) >= len(fewer) / 2


def _script(command: str, root: Path) -> tuple[str, str]:
    """Return a script's name with its arguments, and its text. A one-liner is both."""
    path = next(iter(scripts_run(command, str(root))), "")
    if not path:
        return command, command
    name = os.path.basename(path)
    text = Path(path).read_text(errors="replace") if os.path.isfile(path) else ""
    return name + command.rpartition(name)[2].strip("\"' "), text
