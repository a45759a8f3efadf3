"""Check whether the installed hooks really record, and report why if they do not."""

import json
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from handrail.audit.install import hooks_file
from handrail.audit.install.hooks_file import PROGRAM, Command, hooks_path, parse_command
from handrail.audit.install.surfaces import Surface, replaced_plugins, surfaces
from handrail.config.loader import load_hooks_file
from handrail.config.runtimes import CLI, SDK
from handrail.config.values import Hook
from handrail.encoding import decode
from handrail.guard.in_force import warnings as policy_warnings
from handrail.guard.policy import problems as policy_problems
from handrail.record import hook_errors
from handrail.record.hook_protocol import PROBE, fails_open, is_required
from handrail.record.log import log_path, retention
from handrail.record.recorder import setting, timestamp

State = Literal["working", "partial", "shadowed", "inert", "missing"]

_NEW_CONVERSATION = "OpenHands reads hooks when a conversation starts: a change needs a new one."
_SESSION_END_DEFECT = (
    "OpenHands CLI 1.16 prints a traceback at exit, and leaves tmux running, after any SessionEnd"
    " hook. If you use it, install with `--skip-event SessionEnd`."
)


@dataclass(frozen=True, slots=True)
class Status:
    level: str
    hooks_path: str
    state: State
    message: str
    installed: bool = False  # and recording everything that matters
    binary_path: str | None = None
    log_path: str | None = None
    events: list[str] = field(default_factory=list)
    surfaces: list[Surface] = field(default_factory=list)  # under both levels together
    problems: list[str] = field(default_factory=list)
    trouble: list[dict[str, str]] = field(default_factory=list)  # past errors of the hook
    notes: list[str] = field(default_factory=list)


def check_status(level: str | None, project: Path, log: str | None = None) -> Status:
    """Check the hooks at `level`. The default is the project, unless only the user has them."""
    found = _check_level(level or "project", project)
    if not level and found.state == "missing":
        users = _check_level("user", project)
        found = found if users.state == "missing" else users
    found = _with_surfaces(found, project, either_level=not level)
    errors = [
        {"kind": kind, "time": timestamp(int(time * 1e9)), "message": message}
        for kind, time, message in hook_errors.saved_errors()
    ]
    problems, notes = found.problems + _settings_problems(project), found.notes
    problems += replaced_plugins(project)
    if log and found.log_path not in (None, log_path(log)):
        problems.append(f"The hooks do not write to {log_path(log)}. Install with --log.")
    if found.log_path not in (None, log_path()):
        notes = [f"To read this log, give `--log {shlex.quote(str(found.log_path))}`.", *notes]
    notes += [f"{path}: {message}" for path, _, message in policy_warnings(str(project))]
    return replace(found, problems=problems, trouble=errors, notes=notes)


def asks_guard(project: Path) -> bool:
    """Return whether the hooks.json that OpenHands reads here passes tool calls to Handrail."""
    paths = (hooks_path(level, project) for level in ("project", "user"))
    path = next(filter(os.path.exists, paths), None)
    hooks = load_hooks_file(path, SDK).hooks if path else ()
    return any(hook.event == "PreToolUse" and PROGRAM in hook.command for hook in hooks)


def _with_surfaces(report: Status, project: Path, *, either_level: bool) -> Status:
    """Add what the hooks reach, and call them `working` only if that is all that they should."""
    if report.state == "inert" or (report.state == "missing" and not either_level):
        return report
    found = surfaces(project)
    if not any(each.covered for each in found):
        return report
    report = replace(report, surfaces=found)
    gaps = ", ".join(each.name for each in found if each.expected and not each.covered)
    if report.state == "missing":
        return replace(report, state="partial", message="Only the plugin applies in this folder.")
    if report.installed and gaps:
        return replace(report, state="partial", message=f"{report.message} Not covered: {gaps}.")
    return report


def _check_level(level: str, project: Path) -> Status:
    path = hooks_path(level, project)
    report = Status(level, str(path), "missing", "Not installed. Run `handrail hooks install`.")
    if not path.exists():
        return report
    loaded = load_hooks_file(path, SDK)
    if error := loaded.hooks_error:
        message = f"OpenHands rejects the file. Line {error.line}: {error.message} {error.fix}"
        return replace(report, state="inert", message=message)
    ours = [(hook, command) for hook in loaded.hooks if (command := parse_command(hook.command))]
    if not ours:
        beside = any(each.code == "hooks-event-beside-wrapper" for each in loaded.diagnostics)
        if beside and (file := decode(path.read_bytes())) and PROGRAM in file.text:
            message = "The hooks stand beside the `hooks` wrapper, where OpenHands ignores them."
            return replace(report, state="inert", message=message)
        return report
    checked = [(hook.event, _hook_problem(hook, command)) for hook, command in ours]
    problems = [f"The {event} hook {problem}." for event, problem in checked if problem]
    working: list[str] = [event for event, problem in checked if not problem]
    events = list(dict.fromkeys(working))
    if len(working) > len(events):
        problems.append("An event has the hook twice, and is recorded twice. Install again.")
    notes = [note for hook, command in ours if (note := _outdated(hook, command))]
    notes += _notes(level, project, events)
    report = replace(report, events=events, problems=problems, notes=notes)
    own = hooks_path("project", project)
    if level == "user" and own.exists() and not own.samefile(path):
        message = f"The CLI reads {own} in its place here. Install at project level too."
        return replace(report, state="shadowed", message=message)
    commands = {replace(command, subcommand="pre-tool", required=False) for _, command in ours}
    return _try_commands(report, commands, project)


def _try_commands(report: Status, commands: set[Command], project: Path) -> Status:
    for command in sorted(commands, key=str):
        report = replace(report, binary_path=shutil.which(command.program))
        log, failure = _probe(command, report, project)
        report = replace(report, log_path=log)
        if failure:
            return replace(report, state="inert", message=failure)
    missing = [event for event in hooks_file.SUBCOMMANDS if event not in report.events]
    if not report.events:
        return replace(report, state="inert", message="None of the hooks can work. Install again.")
    if not missing:
        return replace(report, state="working", installed=True, message="The command runs.")
    if missing == ["SessionEnd"]:
        message = "The command runs. Only SessionEnd is left out: no `session.ended` is recorded."
        return replace(report, state="partial", installed=True, message=message)
    message = f"Not recorded: {', '.join(missing)}. Run `handrail hooks install`."
    return replace(report, state="partial", message=message)


def _probe(command: Command, report: Status, project: Path) -> tuple[str | None, str | None]:
    """Run the command as OpenHands would, logging nothing. Return its log's path and any error."""
    if not report.binary_path:
        folder = os.path.dirname(hooks_file.installed_program())
        fix = f"Put {folder} on the PATH that OpenHands runs with, or install with --absolute."
        return None, f"The shell cannot find {command.program}. {fix}"
    # A project's file could name any program, and asking for a status must not run that.
    trusted = (PROGRAM, hooks_file.installed_program(), shutil.which(PROGRAM))
    if report.level == "project" and command.program not in trusted:
        return None, f"{command.program} is not this Handrail, so it was not tried. Install again."
    shell, payload = ["/bin/sh", "-c", str(command)], json.dumps(PROBE).encode()
    try:
        result = subprocess.run(shell, cwd=project, input=payload, capture_output=True, timeout=10)
        log = str(json.loads(result.stdout)["log"])
    except (subprocess.TimeoutExpired, ValueError, LookupError, TypeError):
        return None, f"{report.binary_path} does not answer as Handrail does. Run it to see why."
    cause = _why_unwritable(Path(log))
    return log, f"The log {log} cannot be written: {cause}." if cause else None


def _why_unwritable(log: Path) -> str | None:
    """Return why the log, its lock or (for rotation) their folder cannot be written, or None."""
    folder = next(path for path in log.parents if os.path.exists(path))
    files = [path for path in (log, Path(f"{log}.lock")) if os.path.exists(path)]
    if not folder.is_dir():
        return f"{folder} is not a folder"
    for path in files:
        if not path.is_file():
            return f"{path.name} is not a regular file"
    for path in (*files, folder):
        if not os.access(path, os.R_OK | os.W_OK):
            return f"there is no permission for {path}"
    disk = os.statvfs(folder)
    free = disk.f_bavail if os.getuid() else disk.f_bfree
    return "the disk is full" if disk.f_blocks and not free else None


def _hook_problem(hook: Hook, command: Command) -> str | None:
    if command.subcommand != hooks_file.SUBCOMMANDS[hook.event]:
        return f"runs `{command.subcommand}`, which is not its subcommand"
    if hook.matcher not in ("*", ""):
        return f"is limited by the matcher `{hook.matcher}`"
    if hook.background:
        return "is async, so its denials are discarded"
    return "times out at once" if hook.timeout <= 0 else None


def _outdated(hook: Hook, command: Command) -> str | None:
    """Return what a PreToolUse hook of an earlier form lets through, and how to renew it."""
    if hook.event != "PreToolUse":
        return None
    old, install = "The PreToolUse hook is outdated: it allows", "Run `handrail hooks install"
    if command.required and not is_required(hook.command):
        return f"{old} a call that it cannot log. {install} --required` again."
    if fails_open(hook.command):
        return f"{old} every call where {PROGRAM} cannot run. {install}` again."
    return None


def _notes(level: str, project: Path, events: list[str]) -> list[str]:
    path, users = hooks_path(level, project), hooks_path("user", project)
    notes = [_NEW_CONVERSATION]
    if "SessionEnd" in events:
        notes.append(_SESSION_END_DEFECT)
    if error := load_hooks_file(path, CLI).hooks_error:
        notes.append(f"{CLI.title} rejects the file. Line {error.line}: {error.message}")
    if level == "user":
        notes.append("For the CLI, any project with a hooks.json hides this one.")
        if path != Path.home() / ".openhands/hooks.json":
            notes.append(f"{CLI.title} ignores OH_PERSISTENCE_DIR, and so this file.")
    elif users.exists() and not users.samefile(path):
        hidden = load_hooks_file(users, SDK).hooks
        if not all(parse_command(hook.command) for hook in hidden):
            notes.append(f"The project's file hides your own hooks in {users}.")
    return notes


def _settings_problems(project: Path) -> list[str]:
    denies = "The guard denies every call until this is fixed"
    found = [f"{denies}: {path}:{line}: {why}" for path, line, why in policy_problems(str(project))]
    provider = setting("POLICY_PROVIDER")
    if provider and not shutil.which(os.path.expanduser(provider)):
        found.append(f"The policy provider is not an executable, so it judges nothing: {provider}")
    try:
        retention()
    except ValueError as error:
        found.append(f"The log does not rotate until this is fixed: {error}")
    return found
