"""Lists the script files that a command line runs, for trust and for the guard."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import dropwhile, pairwise

from tree_sitter import Node

from handrail.shell.limits import MAX_CHARACTERS, TooComplex
from handrail.shell.parser import parse, text
from handrail.shell.programs import (
    PROJECT_RUNNERS,
    SCRIPT_SUFFIXES,
    SHELLS,
    WRAPPERS,
    interpreter_language,
)

MAX_SCRIPTS = 500
_UNKNOWN = "\0"  # Text that only running reveals.
_PROJECT_VARIABLES = ("PWD", "OPENHANDS_PROJECT_DIR", "CLAUDE_PROJECT_DIR", "CURSOR_PROJECT_DIR")
_ADAPTERS = ("claude_hook.py", "cursor_hook.py", "tool_rules.py")  # Each runs its last arguments.
_RUNNER_OPTIONS = "-n -p --name --python --with --extra --group --env-file --project --directory"
_PRELOADS = ("-r", "--require", "--import", "--loader")
_PYTHON_IMPORT = r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*|.*)"
_JAVASCRIPT_IMPORT = r"""\b(?:from|import|require)[\s(]*["'](\.[^"'\n]*)["']"""


def scripts_run(
    command: str, cwd: str, variables: Mapping[str, str] | None = None, *, imports: bool = False
) -> list[str]:
    """Return the absolute paths of the scripts that `command` runs, and of those that they run.

    A script counts even if it is missing; a file that is only an argument does not. `imports` adds
    the local modules that Python and JavaScript files import.
    """
    known = {"HOME": os.path.expanduser("~"), **dict.fromkeys(_PROJECT_VARIABLES, cwd)}
    finder = _Finder(cwd, imports)
    finder.read_shell(command, {**known, **(variables or {})})
    return list(finder.scripts)


class _Finder:
    def __init__(self, cwd: str, imports: bool) -> None:
        self.scripts: dict[str, None] = {}
        self._folders = [cwd]  # Each one that the shell may be in.
        self._imports = imports

    def read_shell(self, source: str, variables: dict[str, str]) -> None:
        with suppress(TooComplex, RecursionError):
            self._visit(parse(source), variables)

    def _visit(self, node: Node, variables: dict[str, str]) -> None:
        for child in node.named_children:
            self._visit(child, variables)
        if node.type == "variable_assignment":
            value = _expand(node.child_by_field_name("value"), variables)
            if _UNKNOWN not in value:
                variables[text(node.child_by_field_name("name"))] = value
        elif node.type == "command":
            self._run(_words(node, variables) + _input_file(node, variables), variables)

    def _run(self, argv: Sequence[str], variables: dict[str, str]) -> None:
        if not argv:
            return
        program, arguments = os.path.basename(argv[0]), argv[1:]
        if "/" in argv[0] or os.path.splitext(program)[1] in SCRIPT_SUFFIXES:
            self._add(argv, variables)
        if program in WRAPPERS:
            valued, skipped = WRAPPERS[program]
            rest = _operands(arguments, valued)[skipped:]
            self._run(list(dropwhile(lambda word: "=" in word, rest)), variables)
        elif set(PROJECT_RUNNERS.get(program, ())).intersection(arguments):
            self._enter([b for a, b in pairwise(arguments) if a == "--directory"])
            subcommand = _operands(arguments, _RUNNER_OPTIONS)
            self._run(_operands(subcommand[1:], _RUNNER_OPTIONS), variables)
        elif program in ("cd", "pushd"):
            self._enter(_operands(arguments))
        elif program == "eval":
            self.read_shell(" ".join(arguments), variables)
        elif program in ("source", "."):
            self._add(arguments, variables, "bash")
        elif program in SHELLS:
            self._run_shell(arguments, variables)
        elif language := interpreter_language(program):
            self._interpret(language, arguments, variables)
        elif program in ("awk", "gawk", "sed", "jq"):
            self._add([b for a, b in pairwise(arguments) if a == "-f"], variables, program)

    def _run_shell(self, arguments: Sequence[str], variables: dict[str, str]) -> None:
        operands = _operands(arguments, "-o -O -eo -euo -euxo")
        options = arguments[: len(arguments) - len(operands)]
        if operands and any(re.fullmatch(r"-[a-z]*c[a-z]*", option) for option in options):
            self.read_shell(operands[0], dict(variables))
        else:
            self._add(operands, dict(variables), "bash")

    def _interpret(self, language: str, words: Sequence[str], variables: dict[str, str]) -> None:
        valued = " ".join(("-W -X -I --env-file --config", *_PRELOADS))
        operands = _operands(words[1:] if words and words[0] == "run" else words, valued)
        options = words[: len(words) - len(operands)]
        for option, value in pairwise(options):
            if option in _PRELOADS and value.startswith((".", "/")):
                self._add([value], variables, language)
        if "-m" in options and operands:
            for folder in self._folders:
                self._add_python_module(operands[0] + ".__main__", folder)
                self._add_python_module(operands[0] + ".__main__", os.path.join(folder, "src"))
        elif {"-c", "-e", "-E", "-p", "--eval"}.isdisjoint(options) and "-" not in options:
            self._add(operands, variables, language)

    def _enter(self, folders: Sequence[str]) -> None:
        if folders and _UNKNOWN not in folders[0]:
            self._folders.append(os.path.normpath(os.path.join(self._folders[-1], folders[0])))

    def _add(self, argv: Sequence[str], variables: dict[str, str], language: str = "") -> None:
        """Add the script `argv[0]`, and what it goes on to run."""
        if not argv or not argv[0] or _UNKNOWN in argv[0]:
            return
        paths = [os.path.normpath(os.path.join(folder, argv[0])) for folder in self._folders]
        for path in [path for path in paths if os.path.lexists(path)] or paths[-1:]:
            self._read(path, variables, language)
        if os.path.basename(argv[0]) in _ADAPTERS:
            roots = [b for a, b in pairwise(argv) if a == "--plugin-root"]
            names = ("CLAUDE_PLUGIN_ROOT", "CURSOR_PLUGIN_ROOT")
            given = {name: root for name in names for root in roots}
            self.read_shell(argv[-1] if argv[1:] else "", variables | given)
            for word in argv[1:-1]:
                if os.path.basename(word) in _ADAPTERS:
                    self._add([word], variables)

    def _read(self, path: str, variables: dict[str, str], language: str) -> None:
        if path in self.scripts or len(self.scripts) >= MAX_SCRIPTS or os.path.isdir(path):
            return
        self.scripts[path] = None
        source, folder = _source(path), os.path.dirname(path)
        language = language or _language(path, source)
        if language in ("sh", "bash"):
            outer = {name: variables.get(name, _UNKNOWN) for name in ("0", "BASH_SOURCE")}
            variables |= dict.fromkeys(outer, path)
            self.read_shell(source, variables)
            variables |= outer
        elif self._imports and language == "python":
            for package, names in re.findall(_PYTHON_IMPORT, source):
                for name in re.findall(r"[\w.]+", names) or [""]:
                    self._add_python_module(f"{package.rstrip('.')}.{name}", folder)
        elif self._imports and language == "javascript":
            for name in re.findall(_JAVASCRIPT_IMPORT, source):
                endings = ("", ".js", ".ts", ".mjs", ".cjs", "/index.js", "/index.ts")
                self._add_existing([os.path.join(folder, name + end) for end in endings])

    def _add_python_module(self, name: str, folder: str) -> None:
        for part in filter(None, name.split(".")):
            folder = os.path.join(folder, part)
            self._add_existing([f"{folder}.py", f"{folder}/__init__.py"])

    def _add_existing(self, paths: Sequence[str]) -> None:
        for path in filter(os.path.isfile, paths):
            self._read(os.path.normpath(path), {}, "")


def _words(command: Node, variables: Mapping[str, str]) -> list[str]:
    nodes = (*command.children_by_field_name("name"), *command.children_by_field_name("argument"))
    words = []
    for node in nodes:
        word = _expand(node, variables)
        words += word.split() if text(node).startswith("$") and " " in word else [word]
    return words


def _input_file(command: Node, variables: Mapping[str, str]) -> list[str]:
    """Return the script in `sh < script`."""
    redirect = command.next_named_sibling
    if redirect and redirect.type == "file_redirect" and text(redirect).startswith("<"):
        return [_expand(redirect.child_by_field_name("destination"), variables)]
    return []


def _operands(arguments: Sequence[str], valued: str = "") -> Sequence[str]:
    """Drop the leading options. Those in `valued` take a value."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in valued.split() else 1
    return arguments[at:]


def _expand(node: Node | None, variables: Mapping[str, str]) -> str:
    if node is None:
        return ""
    source, parts = text(node), node.named_children
    match node.type:
        case "word" | "number":
            return os.path.expanduser(re.sub(r"\\(.)", r"\1", source))
        case "raw_string":
            return source[1:-1]
        case "string":
            return "".join(_string_parts(node, variables))
        case "concatenation" | "command_name":
            return "".join(_expand(part, variables) for part in parts)
        case "simple_expansion" | "expansion" if parts:
            value = variables.get(text(parts[0]).partition("[")[0])
            if source.endswith("%/*}") and value:
                return os.path.dirname(value)
            if text(node.child_by_field_name("operator")) in (":-", "-", ":="):
                return value or "".join(_expand(part, variables) for part in parts[1:])
            return _UNKNOWN if value is None else value
        case "command_substitution":
            return _printed_folder(node, variables)
    return _UNKNOWN


def _string_parts(node: Node, variables: Mapping[str, str]) -> Iterator[str]:
    source, start = node.text or b"", 1
    for child in node.named_children:
        if child.type != "string_content":
            end = child.end_byte - node.start_byte
            yield _unescape(source[start : end - len((child.text or b"").lstrip())])
            yield _expand(child, variables)
            start = end
    yield _unescape(source[start:-1])


def _unescape(quoted: bytes) -> str:
    return re.sub(r'\\([$`"\\])', r"\1", quoted.decode(errors="replace"))


def _printed_folder(node: Node, variables: Mapping[str, str]) -> str:
    """Evaluate the usual ways to find a folder, such as `$(cd "$(dirname "$0")" && pwd)`."""
    while node.type != "command" and node.named_children:
        node = node.named_children[0]
    match [word for word in _words(node, variables) if not word.startswith("-")]:
        case ["dirname", path] if _UNKNOWN not in path:
            return os.path.dirname(path) or "."
        case ["cd" | "realpath" | "readlink", path]:
            return path
        case ["pwd"]:
            return variables["PWD"]
        case ["git", "rev-parse"] if "--show-toplevel" in text(node):
            folder = variables["PWD"]
            while folder != "/" and not os.path.exists(os.path.join(folder, ".git")):
                folder = os.path.dirname(folder) or "/"
            return variables["PWD"] if folder == "/" else folder
    return _UNKNOWN


def _source(path: str) -> str:
    """Return a script's text, or nothing for a binary or a file that cannot be read."""
    if os.path.isfile(path):  # Opening a named pipe would block.
        with suppress(OSError), open(path, "rb") as file:
            data = file.read(MAX_CHARACTERS)
            return "" if b"\0" in data else data.decode(errors="replace")
    return ""


def _language(path: str, source: str) -> str:
    shebang = source.partition("\n")[0][2:].split() if source.startswith("#!") else []
    named = next(filter(None, map(interpreter_language, shebang)), None)
    return named or SCRIPT_SUFFIXES.get(os.path.splitext(path)[1], "" if shebang else "sh")
