"""Plan the edits to hooks.json that add or remove the recorder's hooks."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from handrail.audit.install.command import Command, parse_command
from handrail.config.hooks.table import EVENTS, snake_case
from handrail.config.loader import load_hooks_file
from handrail.config.runtimes import SDK
from handrail.edits import Plan, read_json, write_json
from handrail.errors import HandrailError
from handrail.places import openhands_dir
from handrail.record import Json
from handrail.record.hook_protocol import EVENTS as EVENT_OF_SUBCOMMAND
from handrail.record.hook_protocol import is_openhands

SUBCOMMANDS = {event: subcommand for subcommand, event in EVENT_OF_SUBCOMMAND.items()}
_TIMEOUTS = {"UserPromptSubmit": 30, "Stop": 45, "SessionEnd": 45}  # seconds; the others get 10
# Uninstalling removes a list or file that it empties, unless that existed, empty, before the
# install. The format has no room for a marker key, so the hook's name records this.
_NAME = "handrail-recorder"
_IN_EMPTY_LIST = f"{_NAME} (in an empty list)"
_IN_EMPTY_FILE = f"{_NAME} (in an empty file)"


def hooks_path(level: str, project: Path) -> Path:
    return (Path(openhands_dir()) if level == "user" else project / ".openhands") / "hooks.json"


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
    wanted = {
        event: replace(command, subcommand=subcommand)
        for event, subcommand in SUBCOMMANDS.items()
        if event not in skipped
    }
    if not wanted:
        raise HandrailError("every event is skipped, which leaves nothing to install")
    return _plan_edit(level, project, wanted)


def plan_uninstall(level: str, project: Path) -> Plan:
    return _plan_edit(level, project, {})


def _plan_edit(level: str, project: Path, wanted: dict[str, Command]) -> Plan:
    path = hooks_path(level, project)
    if level == "user":
        path = path.resolve()  # it may be a link into someone's dotfiles
    plan = Plan(path.parent if level == "user" else project)
    original = _read_valid(plan, path)
    document = read_json(plan, path) or {}
    table = document.get("hooks", document)
    names = {hook.get("name") for groups in table.values() for hook in _recorder_hooks(groups)}
    was_empty = _IN_EMPTY_FILE in names or (original is not None and not table)
    keys = {EVENTS[snake_case(key)]: key for key in table}
    for key, event in EVENTS.items():
        _edit_event(table, keys.get(event, key), wanted.get(event), was_empty)
    if document == (original or {}):
        return plan
    if document in ({}, {"hooks": {}}) and not was_empty:
        plan.delete(path)
    else:
        write_json(plan, path, document)
    return plan


def _read_valid(plan: Plan, path: Path) -> Any:
    """Return the file's JSON, or None if there is no file. Raise if OpenHands rejects it."""
    if plan.read_text(path) is None:
        return None
    if error := load_hooks_file(path, SDK).hooks_error:
        raise HandrailError(
            f"{plan.name(path)}:{error.line}: {error.message} {error.fix} Nothing was changed."
        )
    return read_json(plan, path)


def _edit_event(table: Json, key: str, command: Command | None, file_was_empty: bool) -> None:
    groups = table.get(key, [])
    ours = _recorder_hooks(groups)
    was_empty = table.get(key) == [] or any(hook.get("name") == _IN_EMPTY_LIST for hook in ours)
    position = next(
        (at for at, group in enumerate(groups) if _recorder_hooks([group])), len(groups)
    )
    for group in [group for group in groups if _recorder_hooks([group])]:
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
