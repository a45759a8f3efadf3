"""Preset rules that protect files, disks and the guard itself, and stop downloads from running."""

import os

from handrail.guard.calls import Step
from handrail.guard.getopt import Options
from handrail.guard.paths import ProtectedPaths, is_inside

_EVERYTHING = ("*", "**", "?*", ".*", ".[!.]*", ".[^.]*", ".??*")
_HARMLESS_DEVICES = (
    *("null", "zero", "full", "random", "urandom", "stdin", "stdout", "stderr", "tty"),
    *("fd", "pts", "shm", "tcp", "udp"),
)
_EDITABLE_IN_GIT = (
    "hooks",
    "info",
    "rebase-merge",
    "rebase-apply",
    "modules",
    "worktrees",
    "gc.log",
)


def recursive_delete(step: Step, protected: ProtectedPaths) -> str | None:
    access = step.access
    if not (access and access.kind == "delete" and access.recursive):
        return None
    path, workspace = access.path, protected.workspace
    folder, name = os.path.split(path)
    if path == workspace or (name in _EVERYTHING and is_inside(workspace, folder)):
        what = "the whole workspace"
    elif is_inside(workspace, path):
        what = f"{path}, and the workspace with it"
    elif _in_git_folder(path, protected.git):
        what = "the repository's history in .git"
    elif is_inside(path, workspace) or _is_temporary(path, protected):
        return None
    else:
        what = f"{path}, which is outside the workspace"
    advice = "Delete only named paths inside the workspace or a temporary folder, or ask the user."
    if "$" in step.source:
        advice += " A variable may be empty: write ${NAME:?}, or the path itself."
    return f"would delete {what}. {advice}"


def git_folder(step: Step, protected: ProtectedPaths) -> str | None:
    access = step.access
    if access and access.kind != "read" and _in_git_folder(access.path, protected.git):
        return f"would change {access.path} behind git's back. Use a git command for that."
    return None


def device_write(step: Step, protected: ProtectedPaths) -> str | None:
    access = step.access
    if not (access and access.kind != "read" and access.path.startswith("/dev/")):
        return None
    replaces = access.kind != "write" or (step.command and step.command.program == "mv")
    if not replaces and access.path.split("/")[2] in _HARMLESS_DEVICES:
        return None
    if is_inside(access.path, "/dev/shm"):
        return None
    return f"would write to the device {access.path}. Work on an image file, or ask the user."


def download_to_shell(step: Step, protected: ProtectedPaths) -> str | None:
    if step.command and step.command.is_executed:
        return (
            "would run a download that nobody has read. Save it to a file, read it, and then run "
            "the file; or use a package manager."
        )
    return None


def guard_files(step: Step, protected: ProtectedPaths) -> str | None:
    advice = "Tell the user which change you need, and let them make it."
    if step.access is None:
        return f"would change the guard. {advice}" if _reconfigures_guard(step) else None
    if step.access.kind == "read":
        return None
    path, workspace, state = step.access.path, protected.workspace, protected.state
    if is_inside(path, state) and not (is_inside(path, workspace) and is_inside(workspace, state)):
        return f"would change {path}, which is Handrail's own. {advice}"
    takes_contents = step.access.kind != "write" and step.access.recursive
    for file, target, folder in protected.guarded:
        if path in (file, target, folder) or (takes_contents and is_inside(file, path)):
            return f"would change {file}, which keeps the guard in place. {advice}"
    return None


def _reconfigures_guard(step: Step) -> bool:
    if not (step.command and step.command.program == "handrail"):
        return False
    options = Options(step.command.arguments, "-C")
    changes = ("guard enable", "guard disable", "hooks install", "hooks uninstall")
    return " ".join(options.operands[:2]) in changes and not options.has("--dry-run --help -h")


def _in_git_folder(path: str, folder: str) -> bool:
    """Whether a path is in .git, apart from stale locks, hooks and an abandoned rebase."""
    entry = path[len(folder) + 1 :].partition("/")[0]
    is_editable = entry in _EDITABLE_IN_GIT or path.endswith((".lock", "MSG"))
    return is_inside(path, folder) and not is_editable


def _is_temporary(path: str, protected: ProtectedPaths) -> bool:
    home = protected.home
    for folder in protected.temporary:
        # A home folder that was placed in a temporary one is still a home.
        in_home = is_inside(home, folder) and (is_inside(path, home) or is_inside(home, path))
        if is_inside(path, folder) and path != folder and not in_home:
            return True
    return False
