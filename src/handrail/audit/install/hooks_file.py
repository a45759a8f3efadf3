"""Planning the edits to hooks.json that add our hooks or take them out."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from handrail.audit.install.command import Command, recognise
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
# Uninstalling removes what it empties, unless that was there, and empty, before. With no marker
# key to be had, the hook's name is what remembers.
_NAME = "handrail-recorder"
_IN_EMPTY_LIST = f"{_NAME} (in an empty list)"
_IN_EMPTY_FILE = f"{_NAME} (in an empty file)"


def hooks_path(level: str, project: Path) -> Path:
    return (Path(openhands_dir()) if level == "user" else project / ".openhands") / "hooks.json"


def check_harness(name: str) -> None:
    if not is_openhands(name):
        raise HandrailError(f"{name!r} is not a harness that Handrail knows; use openhands")


def event_named(name: str) -> str:
    """An event in any of OpenHands' spellings, or by its subcommand."""
    event = EVENT_OF_SUBCOMMAND.get(name) or EVENTS.get(snake_case(name).replace("-", "_"))
    if not event:
        raise HandrailError(f"{name!r} is not a hook event; choose from {', '.join(EVENTS)}")
    return event


def install(level: str, project: Path, command: Command, skipped: Collection[str] = ()) -> Plan:
    """`command` is the model for each event's; its own subcommand is not used."""
    wanted = {
        event: replace(command, subcommand=subcommand)
        for event, subcommand in SUBCOMMANDS.items()
        if event not in skipped
    }
    if not wanted:
        raise HandrailError("every event is skipped, which leaves nothing to install")
    return _edit(level, project, wanted)


def uninstall(level: str, project: Path) -> Plan:
    return _edit(level, project, {})


def _edit(level: str, project: Path, wanted: dict[str, Command]) -> Plan:
    path = hooks_path(level, project)
    if level == "user":
        path = path.resolve()  # it may be a link into someone's dotfiles
    plan = Plan(path.parent if level == "user" else project)
    original = _read(plan, path)
    document = read_json(plan, path) or {}
    table = document.get("hooks", document)
    names = {hook.get("name") for groups in table.values() for hook in _ours(groups)}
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


def _read(plan: Plan, path: Path) -> Any:
    """The file's value, provided that OpenHands accepts it."""
    if plan.read_text(path) is None:
        return None
    if error := load_hooks_file(path, SDK).hooks_error:
        raise HandrailError(
            f"{plan.name(path)}:{error.line}: {error.message} {error.fix} Nothing was changed."
        )
    return read_json(plan, path)


def _edit_event(table: Json, key: str, command: Command | None, file_was_empty: bool) -> None:
    groups = table.get(key, [])
    ours = _ours(groups)
    was_empty = table.get(key) == [] or any(hook.get("name") == _IN_EMPTY_LIST for hook in ours)
    place = next((at for at, group in enumerate(groups) if _ours([group])), len(groups))
    for group in [group for group in groups if _ours([group])]:
        group["hooks"] = [hook for hook in group["hooks"] if hook not in ours]
        if not group["hooks"]:
            groups[:] = [other for other in groups if other is not group]
    if command:
        name = _IN_EMPTY_FILE if file_was_empty else _IN_EMPTY_LIST if was_empty else _NAME
        timeout = _TIMEOUTS.get(EVENT_OF_SUBCOMMAND[command.subcommand], 10)
        hook = {"type": "command", "name": name, "command": str(command), "timeout": timeout}
        groups.insert(place, {"matcher": "*", "hooks": [hook]})
    if groups or was_empty:
        table[key] = groups
    else:
        table.pop(key, None)


def _ours(groups: list[Json]) -> list[Json]:
    hooks = (hook for group in groups for hook in group.get("hooks", []))
    return [hook for hook in hooks if recognise(hook.get("command"))]
