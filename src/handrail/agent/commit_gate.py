"""Holding the agent's commits to `pre-commit.sh`, without touching the user's git hooks.

Variables in the agent's shell point git to hooks of ours, for this repository alone. They run the
script, and then the user's hook of the same name.
"""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from handrail.encoding import decode_any
from handrail.git import GitError, config_variables, git
from handrail.places import make_private_folder
from handrail.shell.programs import SHELLS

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
    shared, tree, theirs = top / ".git", top, top / ".git/hooks"
    with suppress(GitError):  # as with no repository yet
        query = ("rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel")
        shared, tree = map(Path, git(top, *query).splitlines())
        theirs = shared / "hooks"
        # Husky's is relative, so that each worktree has its own.
        theirs = Path(git(top, "config", "--path", "core.hooksPath", keep_hooks=True).rstrip("\n"))
    run = shlex.join(_command(script))
    if (inner := os.path.relpath(top.resolve(), tree)) != ".":
        run = f'(export GIT_WORK_TREE="$PWD"; cd {shlex.quote(inner)} && {run})'
    make_private_folder(str(folder))
    present = (hook.name for hook in (tree / theirs).glob("*") if "." not in hook.name)
    for name in {*_CHECKS, "commit-msg", "pre-push", *present}:  # setup.sh may yet add those two
        check = _CHECKS.get(name, "").replace("SCRIPT", run)
        own = shlex.quote(os.path.join(".", theirs, name))
        text = f'#!/bin/sh\n{check}\n[ ! -x {own} ] || exec {own} "$@"\n'
        (folder / name).write_bytes(os.fsencode(text))
        (folder / name).chmod(0o700)
    git(folder, "config", "--file", str(folder / "settings"), "core.hooksPath", str(folder))
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(shared))
    keys = (f"includeIf.gitdir:{each}.path" for each in (pattern, f"{pattern}/worktrees/"))
    return config_variables(dict.fromkeys(keys, str(folder / "settings")), environment)


def mended_text(script: Path) -> str | None:
    """Return a script's text if a shell would trip over how it was saved: a BOM, or CRLF."""
    data = script.read_bytes()
    file = decode_any(data)
    return file.text if file.has_bom or b"\r\n" in data else None


def _command(script: Path) -> list[str]:
    """Return how to run a script by its `#!` line, since it may lack the right to be executed."""
    first = decode_any(script.read_bytes()).text.partition("\n")[0]
    interpreter = (first[2:].strip().split(maxsplit=1) if first[:2] == "#!" else []) or ["bash"]
    is_shell = any(os.path.basename(word) in SHELLS for word in interpreter)
    mended = mended_text(script) if is_shell else None
    return [*interpreter, *(("-c", mended) if mended else ()), str(script)]
