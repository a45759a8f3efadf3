"""Decides whether a tool call may run.

The hook starts afresh for every call, so imports are this package's main cost. This module is all
that loads while the guard is off. The others use named tuples, since importing dataclasses takes
longer than the whole judgement, and import PyYAML only when a policy has changed.
"""

import os

from handrail.places import state_dir

PROJECT_POLICY = os.path.join(".handrail", "policy.yaml")


def is_on(workspace: str) -> bool:
    return bool(policy_files(workspace))


def policy_files(workspace: str) -> list[str]:
    """Return the policies that apply, the user's first. A dangling link counts, as broken."""
    paths = [user_policy(), *(os.path.join(f, PROJECT_POLICY) for f in project_folders(workspace))]
    return [path for path in dict.fromkeys(paths) if os.path.lexists(path)]


def user_policy() -> str:
    return os.path.join(state_dir(), "policy.yaml")


def project_folders(workspace: str) -> list[str]:
    """Return the workspace and, inside a git repository, each folder above it up to the root."""
    folders = [os.path.abspath(workspace)]
    while not os.path.exists(os.path.join(folders[-1], ".git")):
        parent = os.path.dirname(folders[-1])
        if parent == folders[-1]:
            return folders[:1]
        folders.append(parent)
    return folders
