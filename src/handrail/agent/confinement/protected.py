"""Finding what would run code outside the sandbox later, and so must not change inside it."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from handrail.config.executables import executables
from handrail.config.loader import load_project
from handrail.git import GitError, git
from handrail.guard import project_folders
from handrail.guard.hook_files import hook_files

_CONFIGURATION = (
    *(".handrail", ".openhands", ".agents", ".plugin", ".claude-plugin", ".mcp.json"),
    *(".claude/settings.json", ".cursor/hooks.json", ".cursor/mcp.json"),
)
START_UP_FILES = (
    *(".profile", ".bash_profile", ".bash_login", ".bashrc", ".zshenv", ".zprofile", ".zshrc"),
    *(".gitconfig", ".ssh"),
)
_IN_GIT_FOLDER = ("config", "config.worktree", "commondir", "hooks")
_RUN_BY_GIT_HOOKS = (".husky", ".pre-commit-config.yaml", "lefthook.yml")
_USUAL_GIT_HOOKS = (
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "pre-push", "pre-rebase"),
    *("post-checkout", "post-merge", "post-rewrite", "post-index-change", "reference-transaction"),
)
_INSTALLED = {"node_modules", ".venv", "venv"}  # package managers replace what is in these
_IMPORT = re.compile(r"\b(?:from|import|-m)\s+(\w+(?:\s*,\s*\w+)*)")
_INLINE_PYTHON = re.compile(r"\bpython[\d.]*\s+(?:-[cm]\b|-\s|<<)")  # imports from its cwd


class Repository:
    """The git repository around a project, if there is one."""

    def __init__(self, root: Path) -> None:
        self.top = Path(project_folders(str(root))[-1])
        self.own = _git_folder(self.top / ".git")
        self.shared = _follow(self.own, _text(self.own / "commondir"))
        self._settings: list[tuple[str, str, str]] = []  # the file, the key and the value
        with suppress(GitError):
            words = git(self.top, "config", "--list", "--show-origin", "-z").split("\0")
            for origin, setting in zip(words[::2], words[1::2], strict=False):
                if origin.startswith("file:"):
                    key, _, value = setting.partition("\n")
                    self._settings.append((origin.removeprefix("file:"), key, value))

    def writable(self) -> list[Path]:
        """Return the folder that a commit writes to. A `.git` file cannot claim just any folder."""
        entry = self.top / ".git"
        is_worktree = self.own.parent.parent == self.shared and entry == _follow(
            self.own, _text(self.own / "gitdir")
        )
        is_inner = any(self.shared.is_relative_to(f / ".git/modules") for f in self.top.parents)
        is_own = is_worktree or is_inner or self.shared == entry
        return [self.shared] if is_own and self.shared.is_dir() else []

    def paths(self, key: str) -> list[Path]:
        """Return each value of a setting that names a path."""
        return [self.top / os.path.expanduser(v) for _, k, v in self._settings if k == key and v]

    def protected(self, nested: Iterable[Path]) -> Iterator[Path]:
        """Yield the hooks and settings, with those of submodules and of `nested` `.git` entries."""
        entries = {self.top / ".git", *nested}
        yield from (entry for entry in entries if entry.is_file() or entry.is_symlink())
        folders = {self.shared, *map(_git_folder, entries)}
        for folder in {each for top in folders for each in _git_folders(top)}:
            yield from (folder / name for name in _IN_GIT_FOLDER)
        if not self.shared.exists():  # `git init` may make the settings, but no hook
            yield from (self.shared / "hooks" / name for name in _USUAL_GIT_HOOKS)
        for file, key, value in self._settings:
            yield self.top / file
            if re.fullmatch(r"include(if\..*)?\.path", key):
                yield (self.top / file).parent / os.path.expanduser(value)
        yield from self.paths("core.hookspath")
        for folder in (self.shared / "hooks", *self.paths("core.hookspath")):
            for hook in folder.glob("*"):
                if hook.suffix != ".sample":
                    yield from _code_of(shlex.quote(str(hook)), self.top, {})
                    yield from filter(Path.exists, (self.top / n for n in _RUN_BY_GIT_HOOKS))


def configuration(root: Path) -> Iterator[Path]:
    """Yield the hooks, plugins, MCP settings and policies, and the scripts that they run."""
    yield from (Path(f, name) for f in project_folders(str(root)) for name in _CONFIGURATION)
    yield from filter(os.path.lexists, map(Path, hook_files(str(root))))
    project = load_project(root, resources=False)
    yield from (plugin.root for plugin in project.plugins if plugin.root != root)
    yield from (server.origin.path for server in project.mcp_servers)
    for item in executables(project):
        yield item.origin.path
        if item.line:
            yield from _code_of(item.line, root / (item.cwd or ""), dict(item.variables))


def _code_of(line: str, cwd: Path, variables: dict[str, str]) -> Iterator[Path]:
    """Yield the scripts of a command line, and the files that would shadow Python's imports."""
    from handrail.shell.scripts import scripts_run  # imports the bash parser

    found = map(Path, scripts_run(line, str(cwd), variables, imports=True))
    sources = {path: _text(path) for path in found if _INSTALLED.isdisjoint(path.parts)}
    yield from sources
    searched = [(cwd, text) for text in (line, *sources.values()) if _INLINE_PYTHON.search(text)]
    for path, text in sources.items():
        if path.suffix == ".py" or re.match(r"#!.*python", text):
            searched.append((path.resolve().parent, text))
    for folder, text in searched:
        if any(name in _CONFIGURATION for name in folder.parts if name not in cwd.parts):
            continue  # the whole folder is protected
        imported = set(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))
        yield from (folder / name / "__init__.py" for name in imported)
        yield from (folder / f"{name}.py" for name in imported | sys.stdlib_module_names)


def _git_folders(folder: Path) -> Iterator[Path]:
    """Yield a git folder, and those of its worktrees and submodules."""
    if (folder / "HEAD").exists():
        yield folder
        inner = [*folder.glob("worktrees/*/"), *folder.glob("modules/*/")]
    else:
        inner = list(folder.glob("*/")) if "modules" in folder.parts else []  # a name with a slash
    for each in inner:
        if not each.is_symlink():
            yield from _git_folders(each)


def _git_folder(entry: Path) -> Path:
    pointer = _text(entry).removeprefix("gitdir:")
    return _follow(entry.parent, pointer or entry.name)


def _follow(folder: Path, pointer: str) -> Path:
    return Path(os.path.realpath(folder / pointer.strip().replace("\0", "")))


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.read(256 * 1024))
    return ""
