"""Decides whether a tool call may run.

The hook starts afresh for every call, so imports are this package's main cost. This module is all
that loads while the guard is off. The others use named tuples, since importing dataclasses takes
longer than the whole judgement, and import PyYAML only when a policy has changed.
"""

import os

from handrail.places import kept_path, state_dir

POLICY_NAME = "policy.yaml"
PROJECT_POLICY = os.path.join(".handrail", POLICY_NAME)
LAST_SEEN = "last-policy"  # The folder, in the state directory, of the copies: see `in_force`.
_NEAR_STEMS = ("policy", "policies")
_NEAR_ENDINGS = ("yaml", "yml", "json", "toml", "yaml.txt", "yml.txt", "yaml.yaml", "yaml.yml")


def is_on(workspace: str) -> bool:
    """Whether any policy is in force, be it broken or only remembered."""
    places = policy_places(workspace)
    return any(_files_at(path) or os.path.lexists(last_seen_path(path)) for path in places)


def policy_files(workspace: str) -> list[str]:
    """Return the policy files, the user's first, with any that is misnamed or out of reach."""
    return [file for path in policy_places(workspace) for file in _files_at(path)]


def policy_places(workspace: str) -> list[str]:
    """Return each path at which a policy would apply, the user's first."""
    paths = [user_policy(), *(os.path.join(f, PROJECT_POLICY) for f in project_folders(workspace))]
    return list(dict.fromkeys(paths))


def last_seen_path(path: str) -> str:
    """Return where the copy of a policy is kept. The installed shell command looks there too."""
    return kept_path(*last_seen_name(path))


def last_seen_name(path: str) -> tuple[str, ...]:
    """Return the parts of the copy's path inside the state directory."""
    if path == user_policy():
        return LAST_SEEN, POLICY_NAME
    project = path.removesuffix(PROJECT_POLICY)
    if os.path.exists(project):  # A payload may name what no system call accepts.
        project = os.path.realpath(project)
    return LAST_SEEN, project.lstrip("/"), *os.path.split(PROJECT_POLICY)


def user_policy() -> str:
    return os.path.join(state_dir(), POLICY_NAME)


def project_folders(workspace: str) -> list[str]:
    """Return the workspace and, inside a git repository, each folder above it up to the root."""
    folders = [os.path.abspath(workspace)]
    while not os.path.exists(os.path.join(folders[-1], ".git")):
        parent = os.path.dirname(folders[-1])
        if parent == folders[-1]:
            return folders[:1]
        folders.append(parent)
    return folders


def _files_at(path: str) -> list[str]:
    """Return the policy at `path`, unless it is surely absent, and any near miss of its name."""
    folder = os.path.dirname(path)
    if not os.path.lexists(folder) or os.path.isfile(folder):
        return []
    found = [path] if os.path.lexists(path) or not os.access(folder, os.X_OK) else []
    try:
        names = sorted(filter(_resembles_policy, os.listdir(folder)))
    except OSError:
        return found
    if found and POLICY_NAME not in names:  # The file system ignores case.
        names = [name for name in names if name.lower() != POLICY_NAME]
    return found + [os.path.join(folder, name) for name in names if name != POLICY_NAME]


def _resembles_policy(name: str) -> bool:
    stem, _, ending = name.lower().strip(". ").partition(".")
    return stem in _NEAR_STEMS and ending in _NEAR_ENDINGS
