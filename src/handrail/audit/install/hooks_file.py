"""The recorder's hooks: their shell command, and edits that add or remove them.

They go in hooks.json, which is all that the CLI reads, and in a plugin, which alone reaches
sub-agents, subfolders and every client of the agent server.
"""

import json
import os
import re
import secrets
import shlex
import sysconfig
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from handrail.config.hooks.table import EVENTS, snake_case
from handrail.config.loader import load_hooks_file
from handrail.config.plugins.manifests import MANIFESTS
from handrail.config.runtimes import SDK
from handrail.edits import Plan, read_json, write_json
from handrail.errors import HandrailError
from handrail.guard import LAST_SEEN
from handrail.places import RECORDER_PLUGIN, openhands_dir
from handrail.record import Json
from handrail.record.hook_protocol import AFTER_USERS, IN_PLUGIN, NOTES, REQUIRED, is_openhands
from handrail.record.hook_protocol import EVENTS as EVENT_OF_SUBCOMMAND

PROGRAM = "handrail-hook"
_DENIAL = {
    "decision": "deny",
    "reason": "This project requires Handrail, and handrail-hook could not be run. Install it.",
}
_GUARD_DENIAL = {
    "decision": "deny",
    "reason": "A Handrail policy guards this project, and handrail-hook could not be run. Stop and"
    " tell the user to install Handrail, or to put it on the PATH of OpenHands.",
}
# The answer to a tool call where the program cannot run: a denial if a policy is in force, unless
# grep shows that it has no rules. It leaves Handrail's agent, which has its own guard, alone.
_DENY_IF_GUARDED = (
    '{ has() { for f in "$1"/[Pp]olic*.y*ml; do'
    """ grep -Eqs '^(preset: none|env:)' "$f" && ! grep -Eq 'standard|rules' "$f" && continue;"""
    ' [ -e "$f" ] || [ -L "$f" ] && return; done;'
    ' [ -d "$1" -o -L "$1" ] && ! [ -r "$1" -a -x "$1" ]; };'
    f" h=${{HANDRAIL_HOME:-~/.handrail}}; s=$h/{LAST_SEEN}; d=$(pwd -P);"
    ' until has "$d/.handrail" || has "$s$d/.handrail" || has "$h" || has "$s";'
    ' do [ -e "$d/.git" ] || [ -z "$d" ] && echo {} && exit; d=${d%/*}; done;'
    ' [ "$HANDRAIL_IN_PROCESS" = 1 ] || [ "$OPENHANDS_TOOL_NAME" = finish ] && echo {} ||'
    f" echo '{json.dumps(_GUARD_DENIAL)}'; }}"
)
# A plugin's hook starts no program for an event that an earlier hook has just handled: see
# `mark_seen`. At each level, it goes on to compare the note with what it would say.
_IF_SEEN = (
    f"m=${{HANDRAIL_HOME:-~/.handrail}}/{NOTES}/$OPENHANDS_SESSION_ID.seen; s=;"
    ' { read -r s <"$m" && true >"$m"; } 2>/dev/null; '
)
_SEEN = {
    "user": '[ "$s" = %s ] && echo "' + AFTER_USERS + '$s" >"$m"',
    "project": '[ "${s#' + AFTER_USERS + '}" = %s ]',
}
_ELSE = f" && echo {{}} || {IN_PLUGIN}="
_ABOUT = "Records and guards conversations. Written by `handrail hooks install`."
# A deny elsewhere is ignored or, on Stop, would keep the agent running for ever.
_CAN_DENY = ("prompt-submit", "pre-tool")
_FALLBACK = re.compile(r"(\s+2>/dev/null)?(\s*\|\|\s*echo\s+'[^']*')?\s*\Z")
SUBCOMMANDS = {event: subcommand for subcommand, event in EVENT_OF_SUBCOMMAND.items()}
_TIMEOUTS = {"UserPromptSubmit": 30, "Stop": 45, "SessionEnd": 45}  # seconds; the others get 10
# Uninstalling removes a list or file that it empties, unless that existed, empty, before the
# install. The format has no room for a marker key, so the hook's name records this.
_NAME = "handrail-recorder"
_IN_EMPTY_LIST = f"{_NAME} (in an empty list)"
_IN_EMPTY_FILE = f"{_NAME} (in an empty file)"


@dataclass(frozen=True, slots=True)
class Command:
    subcommand: str
    program: str = PROGRAM
    log: str | None = None
    required: bool = False
    plugin: str = ""  # the level of the plugin that has it, if one does

    def __str__(self) -> str:
        """Return the shell command. Even if the program fails, it prints JSON and exits with 0."""
        log = ["--log", self.log] if self.log else []
        words = [self.program, "--platform", "openhands", *log, self.subcommand]
        answer = _DENIAL if self.required and self.subcommand in _CAN_DENY else {}
        fallback = f"echo '{json.dumps(answer)}'"
        if self.subcommand == "pre-tool" and self.required:
            words.append(REQUIRED)
        elif self.subcommand == "pre-tool":
            fallback = _DENY_IF_GUARDED
        call = f"{shlex.join(words)} 2>/dev/null || {fallback}"
        if not self.plugin:
            return call
        note = f'"{self.subcommand}:$OPENHANDS_TOOL_NAME:"{shlex.join(log[1:])}'
        return f"{_IF_SEEN}{_SEEN[self.plugin] % note}{_ELSE}{self.plugin} {call}"


def parse_command(text: object) -> Command | None:
    """Parse a plain call of the recorder. Return None for all else, even a script around one."""
    if not isinstance(text, str) or PROGRAM not in text:
        return None
    if text.startswith(_IF_SEEN):
        level, _, call = text.partition(_ELSE)[2].partition(" ")
        inner = parse_command(call)
        return replace(inner, plugin=level) if inner and level in _SEEN else None
    text = text.removesuffix(f" || {_DENY_IF_GUARDED}")
    call = _FALLBACK.sub("", text, count=1)
    lexer = shlex.shlex(call, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return None
    required = '"deny"' in text[len(call) :]
    if words[-1:] == [REQUIRED]:
        words, required = words[:-1], True
    match words:
        case [program, "--platform", "openhands", subcommand]:
            found = Command(subcommand, program, None, required)
        case [program, "--platform", "openhands", "--log", log, subcommand]:
            found = Command(subcommand, program, log, required)
        case _:
            return None
    return found if os.path.basename(found.program) == PROGRAM else None


def installed_program() -> str:
    return os.path.join(sysconfig.get_path("scripts"), PROGRAM)


def portable_path(log: str, project: Path | None) -> str:
    """Return the log's path relative to the project or to `~` if possible, to suit any machine."""
    path = Path(os.path.abspath(os.path.expanduser(log)))
    if project and path.is_relative_to(project):  # hooks run in the project
        return f"./{path.relative_to(project)}"
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def hooks_path(level: str, project: Path) -> Path:
    return (Path(openhands_dir()) if level == "user" else project / ".openhands") / "hooks.json"


def plugin_hooks_path(level: str, project: Path) -> Path:
    return (Path.home() if level == "user" else project) / RECORDER_PLUGIN / "hooks/hooks.json"


def check_harness(name: str) -> None:
    if not is_openhands(name):
        raise HandrailError(f"{name!r} is not a harness that Handrail knows; use openhands")


def parse_event(name: str) -> str:
    """Return the event for any of OpenHands' spellings of it, or for its subcommand."""
    event = EVENT_OF_SUBCOMMAND.get(name) or EVENTS.get(snake_case(name).replace("-", "_"))
    if not event:
        raise HandrailError(f"{name!r} is not a hook event; choose from {', '.join(EVENTS)}")
    return event


def plan_install(
    level: str, project: Path, command: Command, skipped: Collection[str] = ()
) -> Plan:
    """Plan a hook for each event that is not skipped: `command`, with that event's subcommand."""
    events = [event for event in SUBCOMMANDS if event not in skipped]
    wanted = {event: replace(command, subcommand=SUBCOMMANDS[event]) for event in events}
    if not wanted:
        raise HandrailError("every event is skipped, which leaves nothing to install")
    return _plan_edit(level, project, wanted)


def plan_uninstall(level: str, project: Path) -> Plan:
    return _plan_edit(level, project, {})


def _plan_edit(level: str, project: Path, wanted: dict[str, Command]) -> Plan:
    path, in_plugin = hooks_path(level, project), plugin_hooks_path(level, project)
    links = [folder for folder in (*path.parents, *in_plugin.parents) if folder.is_symlink()]
    if level == "user":  # it may have links into someone's dotfiles
        path = path.resolve()
    plan = Plan(Path.home(), path.parent, *links) if level == "user" else Plan(project)
    for folder in links:
        plan.keep_folder(folder)
    _edit_file(plan, path, wanted)
    _edit_file(plan, in_plugin, {key: replace(wanted[key], plugin=level) for key in wanted})
    manifest = in_plugin.parents[1] / MANIFESTS[0]
    if not plan.read(in_plugin):
        plan.delete(manifest)
    elif wanted and not (read_json(plan, manifest) or {}).get("name"):
        # A project's plugin replaces the user's of the same name, so no project may know that.
        name = f"{_NAME}-{secrets.token_hex(8)}" if level == "user" else _NAME
        write_json(plan, manifest, {"name": name, "description": _ABOUT})
    return plan


def _edit_file(plan: Plan, path: Path, wanted: dict[str, Command]) -> None:
    if plan.read_text(path) is not None and (error := load_hooks_file(path, SDK).hooks_error):
        where = f"{plan.name(path)}:{error.line}"
        raise HandrailError(f"{where}: {error.message} {error.fix} Nothing was changed.")
    original = read_json(plan, path)
    document = read_json(plan, path) or {}
    table = document.get("hooks", document)
    names = {hook.get("name") for groups in table.values() for hook in _recorder_hooks(groups)}
    was_empty = _IN_EMPTY_FILE in names or (original is not None and not table)
    keys = {EVENTS[snake_case(key)]: key for key in table}
    for key, event in EVENTS.items():
        _edit_event(table, keys.get(event, key), wanted.get(event), was_empty)
    if document == (original or {}):
        return
    if document in ({}, {"hooks": {}}) and not was_empty:
        plan.delete(path)
    else:
        write_json(plan, path, document)


def _edit_event(table: Json, key: str, command: Command | None, file_was_empty: bool) -> None:
    groups = table.get(key, [])
    ours = _recorder_hooks(groups)
    was_empty = table.get(key) == [] or any(hook.get("name") == _IN_EMPTY_LIST for hook in ours)
    with_ours = {at: group for at, group in enumerate(groups) if _recorder_hooks([group])}
    position = min(with_ours, default=len(groups))
    for group in with_ours.values():
        group["hooks"] = [hook for hook in group["hooks"] if hook not in ours]
        if not group["hooks"]:
            groups[:] = [other for other in groups if other is not group]
    if command:
        name = _IN_EMPTY_LIST if was_empty else _NAME
        if file_was_empty:
            name = _IN_EMPTY_FILE
        timeout = _TIMEOUTS.get(EVENT_OF_SUBCOMMAND[command.subcommand], 10)
        hook = {"type": "command", "name": name, "command": str(command), "timeout": timeout}
        groups.insert(position, {"matcher": "*", "hooks": [hook]})
    if groups or was_empty:
        table[key] = groups
    else:
        table.pop(key, None)


def _recorder_hooks(groups: list[Json]) -> list[Json]:
    hooks = (hook for group in groups for hook in group.get("hooks", []))
    return [hook for hook in hooks if parse_command(hook.get("command"))]
