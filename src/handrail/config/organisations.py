"""Recognising an organisation's repository, whose skills Cloud gives to all of its projects."""

import os
import re
from pathlib import Path

from handrail.formats.files import read_file
from handrail.formats.nodes import ParseError

SKILL_FOLDERS = ("skills", "microagents")  # at its top, in order of precedence
_NAMES = (".agents", ".openhands", "openhands-config")  # the last on GitLab and Azure DevOps


def is_organisation(root: Path, name: str = "") -> bool:
    """Whether `root` is one. `name` is the repository's, if the folder is called otherwise."""
    if os.path.isdir(root / "microagents"):  # nothing else has that at its top
        return True
    if not os.path.isdir(root / "skills"):
        return False
    return (name or root.name) in _NAMES or _remote_name(root) in _NAMES


def _remote_name(root: Path) -> str | None:
    try:
        settings = read_file(root / ".git/config").decode(errors="replace")
    except ParseError:
        return None
    url = re.search(r"(?m)^\s*url = .*/([^/\s]+?)(\.git)?/?$", settings)
    return url[1] if url else None
