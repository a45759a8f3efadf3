"""Recognising an organisation's repository, whose skills Cloud gives to all of its projects."""

import os
from pathlib import Path

SKILL_FOLDERS = ("skills", "microagents")  # at its top, in order of precedence
_NAMES = (".agents", ".openhands", "openhands-config")  # the last on GitLab and Azure DevOps


def is_organisation(root: Path, name: str = "") -> bool:
    """Whether `root` is one. `name` is the repository's, if the folder is called otherwise."""
    if os.path.isdir(root / "microagents"):  # nothing else has that at its top
        return True
    return os.path.isdir(root / "skills") and (name or root.name) in _NAMES
