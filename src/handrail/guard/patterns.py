"""Matches a step against the `command`, `path` or `mcp` of a user's rule or exception."""

import os
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import takewhile

from handrail.formats.globs import glob_matches
from handrail.guard.calls import Step
from handrail.guard.paths import Access, is_inside
from handrail.guard.policy import Entry
from handrail.guard.shell.state import Command


def rule_matches(rule: Entry, step: Step, root: str) -> bool:
    """Whether a rule applies. The match is loose, to hold however the call is spelled."""
    if "mcp" in rule:
        return any(fnmatchcase(name, rule["mcp"]) for name in step.mcp)
    if "command" in rule:
        command = None if step.access else step.command
        return command is not None and _matches_loosely(command, rule["command"])
    access = step.access
    if access is None or not _kind_matches(rule, access):
        return False
    if any(_covers(rule["path"], path, root) for path in (access.path, access.unresolved)):
        return True
    starts = (_split_pattern(each, root, classes)[0] for each, classes in _readings(rule["path"]))
    # The access takes in a folder above the one that the pattern starts from.
    return access.recursive and any(at != root and is_inside(at, access.path) for at in starts)


def exception_matches(exception: Entry, rule: str, step: Step, root: str) -> bool:
    """Whether an exception applies. The match is strict, to allow only what it spells out."""
    if exception.get("rule", rule) != rule:
        return False
    pattern = exception.get("command")
    if pattern is not None and not (step.command and _matches_exactly(step.command, pattern)):
        return False
    if "path" not in exception:
        return True
    access = step.access
    if access is None or not _kind_matches(exception, access):
        return False
    return _covers(exception["path"], access.path, root)


def _matches_loosely(command: Command, pattern: str) -> bool:
    """Match the program, then the pattern's other words in order, with its options anywhere."""
    program, *words = shlex.split(pattern)
    if not (command.argv and fnmatchcase(command.program, os.path.basename(program))):
        return False
    arguments = list(_normalise_options(command.arguments))
    words = list(_normalise_options(words))
    flags = [word for word in words if word.startswith("-")]
    if not all(any(fnmatchcase(word, flag) for word in arguments) for flag in flags):
        return False
    operands = [word for word in words if word not in flags and word != "*"]
    starts_with_subcommand = operands and operands[0] == words[0]
    rest = iter(_from_subcommand(operands[0], arguments) if starts_with_subcommand else arguments)
    return all(any(fnmatchcase(word, wanted) for word in rest) for wanted in operands)


def _normalise_options(words: Sequence[str]) -> Iterator[str]:
    """Spell options one way: `-fv` becomes `-f -v`, and `--name=value` two words."""
    for word in words:
        if word.startswith("--"):
            yield from word.split("=", 1)
        elif word.startswith("-") and word[1:].isalpha():
            yield from (f"-{letter}" for letter in word[1:])
        else:
            yield word


def _from_subcommand(subcommand: str, arguments: Sequence[str]) -> Sequence[str]:
    """Drop the options before a subcommand. Empty if another comes first: `git stash push`."""
    for index, word in enumerate(arguments):
        if fnmatchcase(word, subcommand):
            return arguments[index:]
        if not word.startswith(("-", "+")) and not (index and arguments[index - 1].startswith("-")):
            break
    return ()


def _matches_exactly(command: Command, pattern: str) -> bool:
    """Match word for word. A last `*` stands for any further words."""
    words, argv = shlex.split(pattern), [command.program, *command.arguments]
    words[0] = os.path.basename(words[0])
    if words[-1] == "*":
        words, argv = words[:-1], argv[: len(words) - 1]
    return len(words) == len(argv) and all(
        fnmatchcase(word, os.path.expanduser(want)) for word, want in zip(argv, words, strict=True)
    )


def _kind_matches(entry: Entry, access: Access) -> bool:
    return entry.get("access", "any") in ("any", "read" if access.kind == "read" else "write")


def _readings(pattern: str) -> Iterator[tuple[str, bool]]:
    """Yield what a pattern may mean, and whether its brackets are then character classes.

    `[id]` may be a folder's name. `/docs` is the project's, as in .gitignore, if / has no such.
    """
    spellings = [pattern]
    if pattern.startswith("/") and not os.path.lexists("/" + pattern.split("/")[1]):
        spellings.append(f".{pattern}")
    for spelling in spellings:
        yield spelling, False
        if "[" in spelling:
            yield spelling, True


def _covers(pattern: str, path: str, root: str) -> bool:
    return any(_covers_as(each, path, root, classes) for each, classes in _readings(pattern))


def _covers_as(pattern: str, path: str, root: str, classes: bool) -> bool:
    """Match as .gitignore does: a bare name at any depth, and a folder with its contents."""
    fixed, glob = _split_pattern(pattern, root, classes)
    matches = partial(glob_matches, classes=classes)
    if not glob:
        return is_inside(path, fixed)
    if glob == pattern.rstrip("/") and "/" not in glob:
        below = os.path.relpath(path, root) if is_inside(path, root) else os.path.basename(path)
        return path != root and any(matches(glob, name) for name in below.split("/"))
    below = path.removeprefix(fixed.rstrip("/"))
    globs = (f"/{glob}", f"/{glob}/**")
    return is_inside(path, fixed) and any(matches(each, below) for each in globs)


def _split_pattern(pattern: str, root: str, classes: bool) -> tuple[str, str]:
    """Return the real folder that a pattern starts from, and the glob that follows it."""
    pattern = os.path.expanduser(pattern).rstrip("/") or "/"
    if "/" not in pattern and pattern not in (".", ".."):
        return root, pattern
    parts = pattern.removesuffix("/**").split("/")
    literal = list(takewhile(set("*?[" if classes else "*?").isdisjoint, parts))
    fixed = os.path.join(root, "/".join(literal) or ("/" if pattern.startswith("/") else ""))
    return os.path.realpath(fixed), "/".join(parts[len(literal) :])
