"""Running git without running the repository's programs, even from inside a git hook."""

import os
import subprocess
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from handrail.errors import HandrailError

# A repository's settings can name programs, which git would run.
_NO_HOOKS, _NO_MONITOR = "core.hooksPath=/dev/null", "core.fsmonitor=false"
_REPO_VARIABLES = (
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)


class GitError(HandrailError):
    """Git failed. The message is its own, where it gave one."""


def git(
    folder: Path,
    *arguments: str,
    settings: Iterable[str] = (),
    variables: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    success: Container[int] = (0,),
    watched: bool = False,
    keep_hooks: bool = False,
    timeout: float | None = None,
) -> str:
    """Run git in `folder` and return its stdout. If `watched`, stderr goes to the terminal.

    `keep_hooks` is only for asking where the hooks are.
    """
    settings = [_NO_MONITOR, *(() if keep_hooks else [_NO_HOOKS]), *settings]
    options = [word for setting in settings for word in ("-c", setting)]
    try:
        result = subprocess.run(
            ["git", *options, "-C", folder, *arguments],
            env=without_git_variables(os.environ) | dict(variables or {}),
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=None if watched else subprocess.PIPE,
            timeout=timeout,
        )
    except OSError as error:
        raise GitError(f"git is needed, and cannot be started: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git {arguments[0]} took more than {timeout} s") from None
    if result.returncode not in success:
        lines = os.fsdecode(result.stderr or b"").splitlines()
        cause = next((line for line in lines if line.startswith("fatal: ")), "".join(lines[-1:]))
        raise GitError(cause.removeprefix("fatal: ") or f"git {arguments[0]} failed")
    return os.fsdecode(result.stdout)


def list_unignored_files(folder: Path, *patterns: str, timeout: float | None = None) -> list[str]:
    """Return the files below `folder` that are tracked or not ignored."""
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns)
    return [*filter(None, dict.fromkeys(git(folder, *listing, timeout=timeout).split("\0")))]


def list_unignored_files_without_repository(
    folder: Path, *, timeout: float | None = None
) -> list[str]:
    """Return the files below `folder` that would not be ignored after a `git init` there."""
    with TemporaryDirectory(prefix="handrail-") as scratch:
        git(Path(scratch), "init", "--quiet", "--template=")
        variables = {"GIT_DIR": f"{scratch}/.git", "GIT_WORK_TREE": str(folder)}
        listing = git(
            folder,
            "ls-files",
            "-z",
            "--others",
            "--exclude-standard",
            variables=variables,
            timeout=timeout,
        )
    return [*filter(None, listing.split("\0"))]


def config_variables(settings: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """Return variables that give git these settings, after those that `environment` gives it."""
    given = environment.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def without_git_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Drop the variables that, inside a git hook, point git commands at the user's index."""
    return {name: value for name, value in environment.items() if name not in _REPO_VARIABLES}
