"""The rules of the `standard` preset. Each returns why it denies a step, or None."""

import os
from collections.abc import Callable
from contextlib import suppress

from handrail.credentials import secret_files
from handrail.guard import project_folders
from handrail.guard.calls import Step
from handrail.guard.file_access import ATTRIBUTE_SETTERS
from handrail.guard.getopt import GIT_OPTIONS, Options
from handrail.guard.paths import Access, ProtectedPaths, is_inside
from handrail.places import RECORDER_PLUGIN

_EVERYTHING = ("*", "**", "?*", ".*", ".[!.]*", ".[^.]*", ".??*")
_HARMLESS_DEVICES = (
    *("null", "zero", "full", "random", "urandom", "stdin", "stdout", "stderr", "tty"),
    *("fd", "pts", "shm", "tcp", "udp"),
)
_GIT_EDITABLE = ("hooks", "info", "rebase-merge", "rebase-apply", "modules", "worktrees", "gc.log")
_GIT_VALUED = {  # Each subcommand's options that take a value.
    "checkout": "-b -B --orphan --conflict",
    "switch": "-c -C --create --force-create",
    "restore": "-s --source",
    "clean": "-e --exclude",
    "push": "-o --push-option --repo",
    "stash": "-m --message",
}
# Not `git stash -u`, which would take a policy that is not yet committed, and so end the guard.
_STASH_FIRST = "Set the changes aside with `git stash` instead, or ask the user."
_TEMPLATE_WORDS = {"example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}
_CODE_EXTENSIONS = (".js", ".ts", ".mjs", ".py", ".md")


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
    # Any new file in it, such as a plugin.json, can stop its hooks from loading.
    if any(f"/{RECORDER_PLUGIN}/" in f"{each}/" for each in (path, step.access.unresolved)):
        return f"would change {path}, which keeps the guard in place. {advice}"
    takes_contents = step.access.kind != "write" and step.access.recursive
    for file, target, folder in protected.guarded:
        if path in (file, target, folder) or (takes_contents and is_inside(file, path)):
            return f"would change {file}, which keeps the guard in place. {advice}"
    for file in () if path.startswith("/dev/") else sorted(protected.hook_files):
        if _reaches(step, step.access, file, workspace):
            return f"would change {file}, which a hook depends on. {advice}"
    return None


def _reaches(step: Step, access: Access, file: str, workspace: str) -> bool:
    """Whether a change to a path may change `file`: itself, its folder, or a pattern for it."""
    path = access.path
    if path == file or (path == os.path.dirname(file) and not is_inside(workspace, path)):
        return True
    is_chmod = step.command is not None and step.command.program == "chmod"
    if not access.recursive or (access.kind == "write" and not is_chmod):
        return False
    if access.any_depth and is_inside(file, os.path.dirname(path)):
        from fnmatch import fnmatchcase

        name = os.path.basename(path)
        if name != "*" and fnmatchcase(os.path.basename(file), name):
            return True
    return is_inside(file, path)


def _reconfigures_guard(step: Step) -> bool:
    argv = (step.command.program, *step.command.arguments) if step.command else ()
    if argv[1:3] == ("-m", "handrail"):
        argv = argv[2:]
    if argv[:1] != ("handrail",):
        return False
    options = Options(argv[1:], "-C")
    changes = ("guard enable", "guard disable", "hooks install", "hooks uninstall")
    is_change = " ".join(options.operands[:2]) in changes or options.operands[:1] == ["trust"]
    return is_change and not options.has("--dry-run --help -h")


def _in_git_folder(path: str, folder: str) -> bool:
    """Whether a path is in .git, apart from stale locks, hooks and an abandoned rebase."""
    entry = path[len(folder) + 1 :].partition("/")[0]
    is_editable = entry in _GIT_EDITABLE or path.endswith((".lock", "MSG"))
    return is_inside(path, folder) and not is_editable


def _is_temporary(path: str, protected: ProtectedPaths) -> bool:
    home = protected.home
    for folder in protected.temporary:
        # A home folder that was placed in a temporary one is still a home.
        in_home = is_inside(home, folder) and (is_inside(path, home) or is_inside(home, path))
        if is_inside(path, folder) and path != folder and not in_home:
            return True
    return False


def git_discard(step: Step, protected: ProtectedPaths) -> str | None:
    name, options, folder = _git_subcommand(step)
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


def git_rewrite_remote(step: Step, protected: ProtectedPaths) -> str | None:
    name, options, _ = _git_subcommand(step)
    if name != "push" or options.has("-n --dry-run"):
        return None
    if options.has("-f --force") or any(ref.startswith("+") for ref in options.operands):
        return "would overwrite commits on the remote. Use `git push --force-with-lease` instead."
    deletes = any(ref.startswith(":") and ref != ":" for ref in options.operands)
    if deletes or options.has("-d --delete --mirror --prune"):
        return "would delete refs on the remote. Push named branches, and leave that to the user."
    return None


def _git_subcommand(step: Step) -> tuple[str, Options, str]:
    """Return a git subcommand's name, options and folder. The name is empty for anything else."""
    command = step.command
    if command is None or command.program != "git" or step.access:
        return "", Options([]), ""
    outer = Options(command.arguments, GIT_OPTIONS, ordered=True)
    name, *arguments = outer.operands or [""]
    options = Options(arguments, _GIT_VALUED.get(name, ""))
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
    is_pathspec = "*" in word or word.startswith((":/", "./"))
    is_path = is_pathspec or os.path.lexists(os.path.join(folder, word))
    return is_path and not _is_branch(word, os.path.join(project_folders(folder)[-1], ".git"))


def _is_branch(name: str, git_dir: str) -> bool:
    """Whether the branch exists: `git checkout docs` then prefers it to a folder of that name."""
    refs = (f"refs/heads/{name}", f"refs/remotes/origin/{name}")
    if any(os.path.isfile(os.path.join(git_dir, ref)) for ref in refs):
        return True
    with suppress(OSError), open(os.path.join(git_dir, "packed-refs"), errors="replace") as packed:
        return any(line.rstrip().endswith(refs) for line in packed)
    return False


def credentials(step: Step, protected: ProtectedPaths) -> str | None:
    access = step.access
    if access is None:
        return None
    program = step.command.program if step.command else ""
    paths = {access.unresolved, access.path}
    if step.names_only:
        if any(_in_store(path, protected) for path in paths):
            return f"would list the credentials in {access.path}. Ask the user for what you need."
    elif access.kind == "read":
        reads_home = access.recursive and access.path == protected.home
        secret = reads_home or any(is_secret(path, protected) for path in paths)
        if secret and access.found:
            return (
                f"would print secrets from {access.unresolved}. Search a subfolder, or leave that "
                f"file out, as with `grep --exclude={os.path.basename(access.unresolved)}`."
            )
        if secret and not _copies_to_secret_file(step, protected):
            return (
                f"would expose the secrets in {access.path}. Read a template such as .env.example, "
                "test for a name with `grep -q`, or let the program that needs the file load it."
            )
    elif program not in ATTRIBUTE_SETTERS:
        stored = any(_in_store(p, protected) for p in paths if not p.endswith("known_hosts"))
        replaces = access.kind == "write" and os.path.exists(access.path)
        secret = replaces and any(is_secret(path, protected) for path in paths)
        if stored or (secret and not _copies_template(step)):
            return (
                f"would change the credentials in {access.path}. Ask the user to make the change; "
                "a new variable can go in a template such as .env.example."
            )
    return None


def is_secret(path: str, protected: ProtectedPaths) -> bool:
    """Apply the `deny_read` column of the table of secret files."""
    matches = _matches(path, protected)
    if not matches:
        return False
    pattern, deny_read = matches[0]
    name = os.path.basename(path).lower().rstrip("*")
    if deny_read == secret_files.NEVER:
        return False
    if deny_read == secret_files.IF_PRIVATE_KEY:
        return _is_private_key(path, name)
    if deny_read == secret_files.IF_TOKEN:
        lines = _read_start(path).splitlines()
        holds_token = any(b"_auth" in line and b"${" not in line for line in lines)
        return holds_token or path == os.path.expanduser("~/.npmrc")
    if secret_files.is_store(pattern):
        return True
    # A folder is not a secret file: a virtual environment may be called .env.
    return not (_is_template(name) or name.endswith(_CODE_EXTENSIONS) or os.path.isdir(path))


def _in_store(path: str, protected: ProtectedPaths) -> bool:
    return any(
        secret_files.is_store(pattern) and deny_read != secret_files.NEVER
        for pattern, deny_read in _matches(path, protected)
    )


def _matches(path: str, protected: ProtectedPaths) -> list[tuple[str, str]]:
    """Return the pattern and `deny_read` of each row that applies to the path where it is."""
    workspace = protected.workspace
    in_project = is_inside(path, workspace) and not is_inside(protected.home, workspace)
    return [
        (pattern, deny_read)
        for pattern, deny_read, _ in secret_files.matching_patterns(path)
        if not (in_project and deny_read == secret_files.OUTSIDE_PROJECT)
    ]


def _is_private_key(path: str, name: str) -> bool:
    """Decide by the content if the file is in PEM format, and otherwise by its name."""
    start = _read_start(path)
    if b"-----BEGIN" in start:
        return b"PRIVATE KEY" in start
    return ("key" in name or "priv" in name) and "pub" not in name and not _is_template(name)


def _is_template(name: str) -> bool:
    return not _TEMPLATE_WORDS.isdisjoint(name.replace("-", ".").replace("_", ".").split("."))


def _copies_template(step: Step) -> bool:
    """Recognise `cp .env.example .env`, the first step of most set-up guides."""
    words = step.command.arguments if step.command and step.command.program == "cp" else ()
    return any(_is_template(os.path.basename(word)) for word in words)


def _copies_to_secret_file(step: Step, protected: ProtectedPaths) -> bool:
    """Recognise `cp .env .env.backup`, where the copy is as well guarded as the original."""
    if not (step.command and step.command.program in ("cp", "ln")):
        return False
    return is_secret(os.path.join(step.command.cwd, step.command.argv[-1]), protected)


def _read_start(path: str) -> bytes:
    if os.path.isfile(path):  # Opening a named pipe would block.
        with suppress(OSError), open(path, "rb") as file:
            return file.read(16384)
    return b""


RULES: dict[str, Callable[[Step, ProtectedPaths], str | None]] = {
    "recursive-delete": recursive_delete,
    "git-discard": git_discard,
    "git-rewrite-remote": git_rewrite_remote,
    "git-folder": git_folder,
    "download-to-shell": download_to_shell,
    "device-write": device_write,
    "credentials": credentials,
    "guard-files": guard_files,
}
