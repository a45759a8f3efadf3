"""Describing the project's branch and uncommitted changes, for the system prompt."""

import os
from contextlib import suppress
from pathlib import Path

from handrail.git import GitError, config_variables, git

_SECONDS = 2
_MAX_FILES = 20


def describe_tree(root: Path) -> str:
    """Return a few lines from `git status`, or nothing if there is no repository."""
    status = ("status", "--short", "--branch", "--ignore-submodules", "--no-renames", ".")
    try:
        output = git(root, *status, variables=_without_filters(root), timeout=_SECONDS)
    except GitError:
        return ""
    branch, *files = output.splitlines()
    lines = [f"When this session began, git was on: {branch.removeprefix('## ')}."]
    lines.append("These changes were not committed:" if files else "The tree was clean.")
    if len(files) > _MAX_FILES:
        files[_MAX_FILES:] = [f"and {len(files) - _MAX_FILES:,} more"]
    return "\n".join([" ".join(lines), *files])


def _without_filters(root: Path) -> dict[str, str]:
    """Return variables under which `git status` runs none of the repository's filter programs."""
    settings = {"color.status": "false", "core.quotePath": "true"}
    with suppress(GitError):  # as when there is none
        for key in git(root, "config", "-z", "--name-only", "--get-regexp", "^filter").split("\0"):
            settings |= {key: ""} if key else {}
    return {"GIT_OPTIONAL_LOCKS": "0", **config_variables(settings, os.environ)}
