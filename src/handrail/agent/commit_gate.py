"""Holding the agent's commits to `pre-commit.sh`, without touching the user's git hooks.

Variables in the agent's shell point git to hooks of ours, for this repository alone. They run the
script, and then the user's hook of the same name.
"""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from handrail.git import GitError, config_variables, git
from handrail.places import make_private_folder

_MARK = '"${TMPDIR:-/tmp}/handrail-checked-$PPID"'
_CHECKS = {
    "pre-commit": f"SCRIPT || exit\n: > {_MARK}",
    # Git runs this one even with --no-verify.
    "prepare-commit-msg": f"rm {_MARK} 2>/dev/null || SCRIPT || exit",
}


def install_commit_gate(
    script: Path, folder: Path, environment: Mapping[str, str]
) -> dict[str, str]:
    """Write the hooks into a private folder, and return the variables that make git use them."""
    top = script.parent.parent
    try:
        query = ("rev-parse", "--path-format=absolute", "--git-common-dir", "--git-path", "hooks")
        shared, theirs = map(Path, git(top, *query, keep_hooks=True).splitlines())
    except GitError:  # no repository yet
        shared, theirs = top / ".git", top / ".git/hooks"
    make_private_folder(str(folder))
    for name in {*_CHECKS, *(hook.name for hook in theirs.glob("*") if "." not in hook.name)}:
        check = _CHECKS.get(name, "").replace("SCRIPT", shlex.join(_command(script)))
        own = shlex.quote(str(theirs / name))
        text = f'#!/bin/sh\n{check}\n[ ! -x {own} ] || exec {own} "$@"\n'
        (folder / name).write_bytes(os.fsencode(text))
        (folder / name).chmod(0o700)
    git(folder, "config", "--file", str(folder / "settings"), "core.hooksPath", str(folder))
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(shared))
    keys = (f"includeIf.gitdir:{each}.path" for each in (pattern, f"{pattern}/worktrees/"))
    return config_variables(dict.fromkeys(keys, str(folder / "settings")), environment)


def _command(script: Path) -> list[str]:
    """Return how to run a script by its `#!` line, since it may lack the right to be executed."""
    first = os.fsdecode(script.read_bytes().partition(b"\n")[0]).strip()
    interpreter = first[2:].split(maxsplit=1) if first.startswith("#!") else []
    return [*(interpreter or ["bash"]), str(script)]
