"""The ways of running OpenHands in a project, and which of them the installed hooks reach."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from handrail.audit.install.hooks_file import hooks_path, parse_command, plugin_hooks_path
from handrail.config.hooks.matchers import matches
from handrail.config.loader import load_project
from handrail.config.reader import Reader, find_repository, real_path
from handrail.config.runtimes import CANVAS, CLI, SDK, Runtime
from handrail.git import GitError, git
from handrail.guard import policy_files, user_policy
from handrail.toolcalls.names import TERMINAL

# The agent server makes a worktree from the first of these that exists.
_WORKTREE_BASES = ("origin/HEAD", "main", "master", "HEAD")
_INSTALL = "Run `handrail hooks install`."
_FOR_USER = "Run `handrail hooks install --level user`."


@dataclass(frozen=True, slots=True)
class Surface:
    name: str
    covered: bool
    reason: str = ""  # if not, with the remedy
    expected: bool = True  # whether its lack makes hooks that work `partial`


def surfaces(project: Path) -> list[Surface]:
    project, reader = real_path(project), Reader()
    cli, sdk, canvas = (_recorder_files(project, each, reader) for each in (CLI, SDK, CANVAS))
    plugins = {path for path in canvas if path.parent.name == "hooks"}
    repository = find_repository(project)
    has_users = real_path(plugin_hooks_path("user", project)) in plugins
    at_top = bool(repository and real_path(plugin_hooks_path("project", repository)) in plugins)
    cli_users = bool(_recorder_files(Path.home(), CLI, reader, user=False))
    no_plugin = f"Only the plugin reaches these. {_INSTALL}"
    found = [
        _surface(
            "CLI",
            bool(cli),
            f"The hooks.json that it reads here lacks them. {_INSTALL}",
            expected=False,
        ),
        _surface("SDK", bool(sdk), _INSTALL),
        _surface("Canvas", bool(canvas), f"It never reads your own hooks.json. {_INSTALL}"),
        _surface("sub-agents", bool(plugins), no_plugin),
        _surface("clients without hook_config", bool(plugins), no_plugin),
        _surface(
            "subfolders", has_users or at_top, _FOR_USER if plugins else no_plugin, not plugins
        ),
    ]
    if repository:
        found.append(_worktrees(project, repository, canvas - plugins, plugins))
    return [
        *found,
        _surface("CLI in a subfolder", cli_users, _FOR_USER, expected=False),
        Surface("CLI sub-agents", False, "They are recorded afterwards, and never guarded.", False),
    ]


def replaced_plugins(project: Path) -> list[str]:
    """Say so if one of the project's plugins takes the place of the user's recorder."""
    users = real_path(plugin_hooks_path("user", project))
    found = load_project(project, CANVAS, resources=False, environ={}).diagnostics
    return [f"{users}: {each.message} {each.fix}" for each in found if each.path == users]


def _surface(name: str, covered: bool, reason: str, expected: bool = True) -> Surface:
    return Surface(name, covered, "" if covered else reason, expected)


def _recorder_files(
    folder: Path, runtime: Runtime, reader: Reader, *, user: bool = True
) -> set[Path]:
    """Return the files through which a runtime passes tool calls to Handrail."""
    loaded = load_project(folder, runtime, user=user, resources=False, environ={}, reader=reader)
    return {
        real_path(hook.origin.path)
        for hook in loaded.hooks
        if hook.event == "PreToolUse" and parse_command(hook.command)
        if matches(hook.matcher, TERMINAL) and not hook.background
    }


def _worktrees(project: Path, repository: Path, files: set[Path], plugins: set[Path]) -> Surface:
    """A worktree gets hooks.json from the project's folder, and all else from a commit."""
    base = next((each for each in _WORKTREE_BASES if _show(repository, each, "") is not None), "")

    def is_absent(path: Path) -> bool:
        with suppress(OSError, ValueError):
            saved = _show(repository, base or "HEAD", path.relative_to(repository).as_posix())
            return saved is None or saved.split() != path.read_text(errors="replace").split()
        return False

    policies = [Path(path) for path in policy_files(str(project)) if path != user_policy()]
    users = plugin_hooks_path("user", project)
    lacking = [path for path in policies if is_absent(path)]
    effect = "run without this guard policy" if lacking else "have unguarded sub-agents"
    is_unguarded = bool(lacking)
    if not users.exists():
        lacking += filter(is_absent, sorted(plugins))
    if not lacking:
        is_covered = bool(plugins) or hooks_path("project", project) in files
        return _surface("worktrees", is_covered, _INSTALL)
    names = " and ".join(str(path.relative_to(repository)) for path in lacking)
    reason = f"They start from {base or 'a commit'}, and {effect}. Commit {names} there."
    return Surface("worktrees", False, reason, expected=is_unguarded)


def _show(repository: Path, revision: str, path: str) -> str | None:
    try:
        return git(repository, "cat-file", "-p", f"{revision}:{path}")
    except GitError:
        return None
