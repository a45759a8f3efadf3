"""Find the scripts that hooks and MCP servers run, and copy them into the package."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from handrail.errors import HandrailError
from handrail.shell.limits import TooComplex
from handrail.shell.parser import Script
from handrail.shell.programs import PROJECT_RUNNERS, SCRIPT_SUFFIXES, WRAPPERS, interpreter_language
from handrail.ship.bundle import Bundle, Hook, Item, Server
from handrail.ship.hook_commands import fails_closed

_PROJECT = r"\$\{?(?:\w+_PROJECT_DIR|PWD)(?::-[^}]*)?\}?/|\$\(git rev-parse --show-toplevel\)/"
_PLUGIN = r"\$\{?(?:\w+_)?PLUGIN_ROOT(?::-[^}]*)?\}?/"
# The author has allowed for a missing script, or its path starts in another folder than the root.
_MAY_BE_ABSENT = re.compile(
    r"\|\|(?! *exit [1-9])|\[ |(?:^|[;&(]|\bif) *test\s"
    r"""|\bcd\s(?!"?\$\{?\w+_PROJECT_DIR\}?"? *[;&])"""
)
_LAUNCH_WORD = re.compile(r"source|\.|run|-\S*|\w+=\S*")  # may come between a launcher and a script
_WORD_TYPES = ("word", "number", "string", "raw_string", "concatenation")
_OPAQUE_TYPES = ("variable_assignment", "command_substitution", "expansion", "simple_expansion")


@dataclass(frozen=True, slots=True)
class _PathWord:
    """A word of a command that may be the path of a file in the set-up."""

    start: int
    end: int
    path: str
    anchor: str  # `project` or `plugin` if a variable says where the path starts
    run: bool  # it stands where a program or a script does
    direct: bool  # with no interpreter before it


def require_scripts(bundle: Bundle, item: Item, hook: Hook) -> None:
    """Fail a hook whose script is missing.

    It is left out, as its interpreter would exit with 2 and deny all calls, unless that is what
    its author asked for, or the script is the project's and may yet be built.
    """
    if _MAY_BE_ABSENT.search(hook.command):
        return
    for found in _path_words(hook.command):
        if not found.run or bundle.folder.has(found.path):
            continue
        missing = f"its script {found.path} does not exist"
        is_own = found.anchor == "plugin" if bundle.is_plugin else _in_tool_folder(found.path)
        if is_own and not (fails_closed(hook) or "exit 2" in hook.command):
            raise HandrailError(missing)
        if is_own or (bundle.in_place and _is_script(found.path)):
            item.failed = True
            item.note(missing)
        elif _is_script(found.path):
            item.note(f"it runs {found.path}, so it fails in a project without that")


def bundle_scripts(bundle: Bundle) -> None:
    """Point commands at `$PLUGIN_ROOT`, and collect the files that must be there."""
    for item in bundle.items:
        for hook in item.hooks:
            before, hook.command = hook.command, _relocate_command(bundle, hook)
            if hook.command != before:
                item.note("its script comes along")
            for path in _stale_paths(bundle, hook.command):
                item.note(f"it names {path}, so it fails in a project without that")
    for _, server in bundle.contents(Server):
        settings = server.settings
        if "command" in settings and "cwd" not in settings:
            settings["command"] = _relocate_argument(bundle, settings["command"])
            if "args" in settings:
                settings["args"] = [_relocate_argument(bundle, each) for each in settings["args"]]


def _relocate_command(bundle: Bundle, hook: Hook) -> str:
    command = hook.command
    for found in reversed(list(_path_words(command))):
        if found.run and found.anchor == "plugin":
            _require_shared(bundle, found.path)
        if _belongs_to_bundle(bundle, found):
            path = _add_script(bundle, found.path, executable=found.direct)
            word = f'"$PLUGIN_ROOT"/{shlex.quote(path)}'
            command = command[: found.start] + word + command[found.end :]
    if not hook.adapters:  # an adapter sets the variable that its hooks expect
        command = command.replace("CLAUDE_PLUGIN_ROOT", "PLUGIN_ROOT")
    return command


def _stale_paths(bundle: Bundle, command: str) -> list[str]:
    """Return the set-up's files that a command or its script still names by their old paths."""
    scripts = (bundle.scripts.get(found.path) for found in _path_words(command))
    text = "\n".join([command, *(file.data.decode(errors="replace") for file in scripts if file)])
    code = re.sub(r"^\s*(?:#|//).*", "", text, flags=re.MULTILINE)
    paths = re.findall(r"\.\w+/[\w./-]*\w", code)
    return [path for path in paths if _in_tool_folder(path) and bundle.folder.has(path)]


def _belongs_to_bundle(bundle: Bundle, found: _PathWord) -> bool:
    """Return whether the file is the set-up's own, not one of the project that it will serve."""
    if found.anchor == "plugin" or not bundle.folder.has(found.path):
        return False
    if not (found.run or _is_script(found.path)) and bundle.folder.leaves_out(found.path):
        return False  # such as a log that the hook writes
    if bundle.is_plugin:
        return found.run and not found.anchor and bundle.dialect != "claude"
    return _in_tool_folder(found.path) or (found.run and _is_script(found.path))


def _relocate_argument(bundle: Bundle, argument: str) -> str:
    path, anchor = _split_anchor(argument)
    if anchor == "plugin" and _is_script(path):
        _require_shared(bundle, path)
    path = posixpath.normpath(argument)
    if path.startswith(("/", "..")) or not (_is_script(path) and bundle.folder.has(path)):
        return argument
    return f"${{PLUGIN_ROOT}}/{_add_script(bundle, path)}"


def _require_shared(bundle: Bundle, script: str) -> None:
    """Raise if a script is private: the hook or server that runs it would ship broken."""
    if reason := bundle.folder.leaves_out(script):
        remedy = f"commit it, or pass --include {script}"
        raise HandrailError(f"a hook or server needs {script}, but {reason}; {remedy}")


def _add_script(bundle: Bundle, source: str, *, executable: bool = False) -> str:
    """Add a script and the files beside it that it names. Return its path in the package."""
    path = source.partition("/")[2] if not bundle.is_plugin and _in_tool_folder(source) else source
    _require_shared(bundle, source)
    file, known = bundle.folder.read(source), bundle.scripts.get(path)
    if known and known.data != file.data:
        raise HandrailError(f"{source} and another script would both become {path}")
    if executable or not known:
        bundle.scripts[path] = replace(file, mode=0o755) if executable else file
    folder = posixpath.dirname(source)
    if folder and not known:
        names = bundle.folder.names(folder)
        private = (name for name in bundle.folder.left_out if name.startswith(f"{folder}/"))
        for name in [*names, *filter(_is_script, private)]:
            stem = PurePosixPath(name.removeprefix(f"{folder}/").partition("/")[0]).stem
            is_own = _in_tool_folder(name) or _is_script(name)
            if is_own and re.search(rb"\b%b\b" % re.escape(stem.encode()), file.data):
                _add_script(bundle, name)
    return path


def _path_words(command: str) -> Iterator[_PathWord]:
    """Yield each word of a shell command that could be a relative path."""
    may_run, value_options, operands = False, "", 0
    for start, end, first in _words(command):
        if first:
            may_run, value_options, operands = True, "", 0
        text = re.sub(r"""\\(.)|["']""", lambda found: found[1] or "", command[start:end])
        program = posixpath.basename(text) if text.startswith("/") else text
        is_launcher = interpreter_language(text) or program in PROJECT_RUNNERS
        if may_run and program in WRAPPERS:
            value_options, operands = WRAPPERS[program]
        elif text in value_options.split():
            operands += 1
        elif not (is_launcher or _LAUNCH_WORD.fullmatch(text)):
            path, anchor = _split_anchor(text)
            is_relative = not (path.startswith(("/", "..", "~")) or re.search(r"[$*`\0]", path))
            if is_relative and ("/" in text or not first):  # a bare first word is looked up on PATH
                run = may_run and not operands
                yield _PathWord(start, end, path, anchor, run=run, direct=first)
            if operands:
                operands -= 1
            else:
                may_run = False


def _words(command: str) -> Iterator[tuple[int, int, bool]]:
    """Yield each word's start and end, and whether it is the name of a command."""
    try:
        script = Script(command)
    except TooComplex as error:
        raise HandrailError(f"its command is too complex to read: {error}") from None
    pending = [script.root]
    while pending:
        node = pending.pop()
        if node.type == "command_name" or node.type in _WORD_TYPES:
            start, end = (len(script.source[:offset].decode()) for offset in script.span(node))
            yield start, end, node.type == "command_name"
        elif node.type not in _OPAQUE_TYPES:
            pending += reversed(node.named_children)


def _split_anchor(word: str) -> tuple[str, str]:
    for anchor, pattern in (("project", _PROJECT), ("plugin", _PLUGIN)):
        if prefix := re.match(pattern, word):
            return posixpath.normpath(word[prefix.end() :]), anchor
    return posixpath.normpath(word), ""


def _in_tool_folder(path: str) -> bool:
    return path.startswith((".claude/", ".cursor/", ".openhands/", ".agents/"))


def _is_script(path: str) -> bool:
    is_program = not PurePosixPath(path).suffix and path.startswith(("scripts/", "hooks/", "bin/"))
    return path.endswith(tuple(SCRIPT_SUFFIXES)) or is_program
