"""Preset rules against git commands whose damage git cannot undo."""

import os

from handrail.guard import project_folders
from handrail.guard.calls import Step
from handrail.guard.getopt import GIT_OPTIONS, Options
from handrail.guard.paths import ProtectedPaths

_VALUED = {
    "checkout": "-b -B --orphan --conflict",
    "switch": "-c -C --create --force-create",
    "restore": "-s --source",
    "clean": "-e --exclude",
    "push": "-o --push-option --repo",
    "stash": "-m --message",
}
# Not `git stash -u`, which would take a policy that is not yet committed, and so end the guard.
_STASH_FIRST = "Set the changes aside with `git stash` instead, or ask the user."


def discard(step: Step, protected: ProtectedPaths) -> str | None:
    name, options, folder = _subcommand(step)
    forced = options.has("-f --force")
    first = options.operands[0] if options.operands else ""
    match name:
        case "reset":
            loses = options.has("--hard")
        case "checkout":
            loses = forced or _checks_out_paths(options, folder)
        case "switch":
            loses = forced or options.has("--discard-changes")
        case "restore":
            keeps = options.has("-S --staged --ours --theirs -p --patch")
            loses = not keeps or options.has("-W --worktree")
        case "clean" if not options.has("-n --dry-run -i --interactive"):
            return (
                "would delete untracked files for good. List them with `git clean -n` and remove "
                "the ones you made by name."
            )
        case "stash" if first in ("drop", "clear"):
            return "would delete stashed work. Leave it there, or apply it with `git stash pop`."
        case "rm":
            loses = forced and not options.has("--cached -n --dry-run")
        case "worktree" | "submodule":
            loses = forced and first in ("remove", "deinit", "update")
        case "checkout-index":
            loses = forced and not options.has("--prefix")
        case "read-tree":
            loses = options.has("--reset") and options.has("-u")
        case _:
            loses = False
    return f"would discard uncommitted changes. {_STASH_FIRST}" if loses else None


def rewrite_remote(step: Step, protected: ProtectedPaths) -> str | None:
    name, options, _ = _subcommand(step)
    if name != "push" or options.has("-n --dry-run"):
        return None
    if options.has("-f --force") or any(ref.startswith("+") for ref in options.operands):
        return "would overwrite commits on the remote. Use `git push --force-with-lease` instead."
    deletes = any(ref.startswith(":") and ref != ":" for ref in options.operands)
    if deletes or options.has("-d --delete --mirror --prune"):
        return "would delete refs on the remote. Push named branches, and leave that to the user."
    return None


def _subcommand(step: Step) -> tuple[str, Options, str]:
    """Return a git subcommand's name, options and folder. The name is empty for anything else."""
    command = step.command
    if command is None or command.program != "git" or step.access:
        return "", Options([]), ""
    outer = Options(command.arguments, GIT_OPTIONS, ordered=True)
    name, *arguments = outer.operands or [""]
    options = Options(arguments, _VALUED.get(name, ""))
    folder = os.path.join(command.cwd, *outer.values("-C"))
    return "" if options.has("-h --help") else name, options, folder


def _checks_out_paths(options: Options, folder: str) -> bool:
    if options.has("--pathspec-from-file"):
        return True
    if options.has("-b -B --orphan --ours --theirs -p --patch") or not options.operands:
        return False
    if options.after_dashes or len(options.operands) > 1:
        return True
    word = options.operands[0]
    is_path = (
        "*" in word or word.startswith((":/", "./")) or os.path.lexists(os.path.join(folder, word))
    )
    return is_path and not _is_branch(word, os.path.join(project_folders(folder)[-1], ".git"))


def _is_branch(name: str, git_dir: str) -> bool:
    """Whether the branch exists: `git checkout docs` then prefers it to a folder of that name."""
    refs = (f"refs/heads/{name}", f"refs/remotes/origin/{name}")
    if any(os.path.isfile(os.path.join(git_dir, ref)) for ref in refs):
        return True
    try:
        with open(os.path.join(git_dir, "packed-refs"), errors="replace") as packed:
            return any(line.rstrip().endswith(refs) for line in packed)
    except OSError:
        return False
