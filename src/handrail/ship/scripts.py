"""The files that hook commands and MCP servers run, and taking them along."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from handrail.errors import HandrailError
from handrail.ship.bundle import Bundle, Hook, Server
from handrail.ship.sources.folder import BrokenAtSource

_WORD = re.compile(r"""[;&|(\n]|(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|[^\s;&|()<>'"\\])+""")
_PROJECT = r"\$\{?(?:\w+_PROJECT_DIR|PWD)(?::-[^}]*)?\}?/|\$\(git rev-parse --show-toplevel\)/"
_PLUGIN = r"\$\{?(?:\w+_)?PLUGIN_ROOT\}?/"
_LAUNCHER = re.compile(
    r"(?:\S*/)?(?:(?:ba|z|da)?sh|python[\d.]*|node|bun|deno|ruby|perl|pwsh|php|tsx|uv|npx)"
    r"|source|\.|run|exec|env|then|do|if|!|-\S*|\w+=\S*"
)
_TOOL_FOLDERS = (".claude/", ".cursor/", ".openhands/", ".agents/")
_SCRIPT_ENDINGS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ps1")


@dataclass(frozen=True, slots=True)
class Mention:
    """A word of a command that may be the path of a file in the set-up."""

    start: int
    end: int
    path: str
    anchor: str  # `project` or `plugin` if a variable says where the path starts
    run: bool  # it stands where a program or a script does
    direct: bool  # with no interpreter before it


def require_scripts(bundle: Bundle, command: str) -> None:
    """An interpreter that cannot find its script exits with 2, which would deny every call."""
    if re.search(r"\|\||\[ |\btest\b", command):
        return  # the author has allowed for it
    for found in _mentions(command):
        own = found.anchor == "plugin" if bundle.is_plugin else _in_tool_folder(found.path)
        if found.run and own and not bundle.folder.has(found.path):
            fault = BrokenAtSource if bundle.in_place else HandrailError
            raise fault(f"its script {found.path} does not exist")


def bundle_scripts(bundle: Bundle) -> None:
    """Point commands at `$PLUGIN_ROOT`, and collect the files that must be there."""
    for item in bundle.items:
        for hook in item.hooks:
            before, hook.command = hook.command, _moved_command(bundle, hook)
            if hook.command != before:
                item.note("its script comes along")
            for path in _left_behind(bundle, hook.command):
                item.note(f"it names {path}, so it fails in a project without that")
    for _, server in bundle.contents(Server):
        settings = server.settings
        if "command" in settings and "cwd" not in settings:
            settings["command"] = _moved_argument(bundle, settings["command"])
            if "args" in settings:
                settings["args"] = [_moved_argument(bundle, each) for each in settings["args"]]


def _moved_command(bundle: Bundle, hook: Hook) -> str:
    command = hook.command
    for found in reversed(list(_mentions(command))):
        if _travels(bundle, found):
            path = _take(bundle, found.path, executable=found.direct)
            command = (
                f'{command[: found.start]}"$PLUGIN_ROOT"/{shlex.quote(path)}{command[found.end :]}'
            )
    if not hook.adapters:  # an adapter sets the variable that its hooks expect
        command = command.replace("CLAUDE_PLUGIN_ROOT", "PLUGIN_ROOT")
    return command


def _left_behind(bundle: Bundle, command: str) -> list[str]:
    """The set-up's files that a command, or its script, still seeks where they used to be."""
    scripts = (bundle.scripts.get(found.path) for found in _mentions(command))
    text = "\n".join([command, *(file.data.decode(errors="replace") for file in scripts if file)])
    code = re.sub(r"^\s*(?:#|//).*", "", text, flags=re.MULTILINE)
    paths = re.findall(r"\.\w+/[\w./-]*\w", code)
    return [path for path in paths if _in_tool_folder(path) and bundle.folder.has(path)]


def _travels(bundle: Bundle, found: Mention) -> bool:
    """Whether the file belongs to the set-up, and not to the project that it will serve."""
    if found.anchor == "plugin" or not bundle.folder.has(found.path):
        return False
    if bundle.is_plugin:
        return found.run and not found.anchor and bundle.dialect != "claude"
    return _in_tool_folder(found.path) or (found.run and _is_script(found.path))


def _moved_argument(bundle: Bundle, argument: str) -> str:
    path = posixpath.normpath(argument)
    if path.startswith(("/", "..")) or not (_is_script(path) and bundle.folder.has(path)):
        return argument
    return f"${{PLUGIN_ROOT}}/{_take(bundle, path)}"


def _take(bundle: Bundle, source: str, *, executable: bool = False) -> str:
    """Carry a script with its neighbours that it names. Returns its path in the package."""
    path = source.partition("/")[2] if not bundle.is_plugin and _in_tool_folder(source) else source
    file, known = bundle.folder.read(source), bundle.scripts.get(path)
    if known and known.data != file.data:
        raise HandrailError(f"{source} and another script would both become {path}")
    if executable or not known:
        bundle.scripts[path] = replace(file, mode=0o755) if executable else file
    folder = posixpath.dirname(source)
    if folder and not known:
        for name in bundle.folder.names(folder):
            stem = PurePosixPath(name.removeprefix(f"{folder}/").partition("/")[0]).stem
            is_own = _in_tool_folder(name) or _is_script(name)
            if is_own and re.search(
                rb"\b%b\b" % re.escape(stem.encode(errors="replace")), file.data
            ):
                _take(bundle, name)
    return path


def _mentions(command: str) -> Iterator[Mention]:
    first = may_run = True
    for word in _WORD.finditer(command):
        if word[0] in ";&|(\n":
            first = may_run = True
            continue
        text = re.sub(r"""\\(.)|["']""", lambda found: found[1] or "", word[0])
        path, anchor = text, ""
        for name, pattern in (("project", _PROJECT), ("plugin", _PLUGIN)):
            if prefix := re.match(pattern, text):
                path, anchor = text[prefix.end() :], name
        path = posixpath.normpath(path)
        launcher = bool(_LAUNCHER.fullmatch(text))
        plain = not (launcher or path.startswith(("/", "..", "~")) or re.search(r"[$*`\0]", path))
        if plain and ("/" in text or not first):  # a bare first word is looked up on PATH
            yield Mention(word.start(), word.end(), path, anchor, may_run, first)
        first, may_run = False, may_run and launcher


def _in_tool_folder(path: str) -> bool:
    return path.startswith(_TOOL_FOLDERS)


def _is_script(path: str) -> bool:
    is_program = not PurePosixPath(path).suffix and path.startswith(("scripts/", "hooks/", "bin/"))
    return path.endswith(_SCRIPT_ENDINGS) or is_program
