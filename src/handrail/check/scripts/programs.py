"""Finds the code that a command line runs, through wrappers and interpreters; reads jq filters."""

import os
import re
from dataclasses import dataclass

from handrail.check.scripts.facts import UNKNOWN, KeyPath, Language
from handrail.shell.programs import (
    INTERPRETERS,
    PROJECT_RUNNERS,
    SCRIPT_SUFFIXES,
    WRAPPERS,
    interpreter_language,
)

# These change the root folder, lose the command's exit status, or take a package for a command.
_NOT_FOLLOWED = ("chroot", "coproc", "setsid", "uvx", "bunx", "pipx", "dlx")
_HARMLESS_OPTION = re.compile(r"\w+=.*|-[qySu]|--(quiet|script|no-project|frozen|yes)")
_READABLE: tuple[Language, ...] = ("sh", "bash", "python", "javascript")
_INLINE_FLAGS = {"python": r"-[A-Za-z]*c", "javascript": r"-[ep]|--eval|--print"}
_PLAIN_FLAGS = r"-[uBIsSEOelx]+|--(no-warnings|norc|noprofile|allow-\S+)|-A"
_JQ_OPTION_VALUES = {"--arg": 2, "--argjson": 2, "--slurpfile": 2, "--rawfile": 2, "--indent": 1}
_JQ_OTHER_INPUT = re.compile(r"-[a-zA-Z]*[nRsfV]\w*|--(null|raw)-input|--(slurp|version|help)")
_JQ_PATH = re.compile(r"(?<![\w\])$.?])(?:\.[A-Za-z_]\w*\??)++(?! *=[^=])")  # read, not set
# Test runners, linters and builds. They report on stdout, and fail with a status of their own.
CHECKERS = re.compile(
    r"(python3? -m )?(pytest|unittest|ruff|mypy|pyright|flake8|pylint|black|pre-commit|tox)(?!\S)"
    r"|(eslint|tsc|jest|vitest|prettier|shellcheck|golangci-lint|rubocop|rspec|mvn|gradle)(?!\S)"
    r"|(make|just)(?!\S)|(cargo|go|dotnet) (test|clippy|vet|check|build)"
    r"|(npm|pnpm|yarn|bun) (run \S|test|lint|build|typecheck)"
)
_PRINTS = re.compile(r"(?!.* -(\w*q|-quiet))([ef]?grep |git (status|diff|log)\b|ls\b|cat \w)")


@dataclass(frozen=True, slots=True)
class Program:
    interpreter: str | None = None  # None: the file is executed directly
    file: str | None = None
    code: str | None = None  # with neither file nor code, the interpreter reads its stdin


def language_of(name: str) -> Language | None:
    """Return the language of an interpreter or a file suffix, if there is a reader for it."""
    language = SCRIPT_SUFFIXES.get(name) or interpreter_language(name)
    return language if language in _READABLE else None


def prints(line: str) -> bool:
    """Whether a command is known to write on stdout."""
    return bool(CHECKERS.match(line) or _PRINTS.match(line)) and "--version" not in line


def strip_wrappers(words: list[str]) -> list[str]:
    """Return the command that `env`, `timeout`, `uv run` and the like go on to run."""
    if not words or (name := os.path.basename(words[0])) in _NOT_FOLLOWED:
        return words
    if name in WRAPPERS:
        rest, operands = words[1:], WRAPPERS[name][1]
    elif words[1:] and words[1] in PROJECT_RUNNERS.get(name, ()) and words[1] not in _NOT_FOLLOWED:
        rest, operands = words[2:], 0
    else:
        return words
    while rest and (rest[0] == "--with" or _HARMLESS_OPTION.fullmatch(rest[0])):
        rest = rest[2 if rest[0] == "--with" else 1 :]
    if name == "uv" and (not rest or rest[0].endswith(".py")):  # no file follows in a shebang
        return ["python", *rest]
    return rest if rest and rest[0].startswith("-") else strip_wrappers(rest[operands:])


def program_of(words: list[str]) -> Program | None:
    """Return the user's own code that a command runs, if it runs any."""
    name, *arguments = words
    if name in (".", "source"):
        return Program(name, file=arguments[0]) if arguments else None
    if name.startswith("-"):
        return None
    language = language_of(name)
    if not language and name not in INTERPRETERS:
        is_file = "/" in name and not name.startswith("@")  # `npx @scope/tool`
        return Program(file=name) if is_file else None
    if language in ("sh", "bash") and arguments[1:2] == ["pipefail"]:
        arguments = arguments[2:]
    if name.endswith(("bun", "deno")) and arguments[:1] == ["run"]:
        arguments = arguments[1:]
    for index, argument in enumerate(arguments):
        if language and re.fullmatch(_INLINE_FLAGS.get(language, r"-[a-z]*c"), argument):
            return Program(name, code="".join(arguments[index + 1 : index + 2]))
        if argument in ("-", "-s", "/dev/stdin"):
            break
        if not argument.startswith("-"):
            is_subcommand = name.endswith(("bun", "deno", "tsx", "pwsh")) and "." not in argument
            is_subcommand |= name.endswith("deno") and ":" in argument  # a module from a registry
            return None if is_subcommand else Program(name, file=argument)
        if not (language and re.fullmatch(_PLAIN_FLAGS, argument)):
            return None
    return Program(name)


def is_optional(program: Program, script: str) -> bool:
    """Whether the script tests for the file, makes it, or can do without it."""
    name = re.escape(os.path.basename(program.file or UNKNOWN))
    signs = [
        rf"(\s-[efrsx]\s|\b(chmod|cp|curl|command -v)\s|>)[^;&|\n]*{name}",
        rf"\b(make|build|tsc)\s.*{name}",
    ]
    if program.interpreter in (".", "source"):  # which looks on PATH too
        signs += [rf"{name}[^;\n]*\|\| *(true|:)", r"source \w+(\s|$)"]
    return any(re.search(sign, script) for sign in signs)


def jq_filter(arguments: list[str]) -> tuple[str, bool]:
    """Return a jq command's filter, and whether it is applied to stdin as it stands."""
    positional, skip, plain = [], 0, True
    for argument in arguments:
        if skip:
            skip -= 1
        elif argument.startswith("-"):
            skip = _JQ_OPTION_VALUES.get(argument, 0)
            plain &= not _JQ_OTHER_INPUT.fullmatch(argument)
        else:
            positional.append(argument)
    return positional[0] if positional else ".", plain and len(positional) <= 1


def jq_fields(program: str) -> list[KeyPath]:
    """Return the fields that a filter reads, up to the stage that changes its input."""
    program = re.sub(r'\.?\["(\w+)"\]|\."(\w+)"', lambda key: f".{key[1] or key[2]}", program)
    fields = []
    for stage in re.sub(r'"(?:\\.|[^"\\])*"', '""', program).split("|"):
        paths = _JQ_PATH.findall(re.split(r"\b(?:map|any|all|\w+_by|with_entries)\(", stage)[0])
        fields += [tuple(path.replace("?", "").split(".")[1:]) for path in paths]
        if not re.fullmatch(r"\s*select\(.*\)\s*", stage, re.DOTALL):
            break
    return fields
