"""What a `find` command would visit, and what it would run."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from handrail.guard.shell.values import UNKNOWN
from handrail.shell.limits import MAX_PATHS, Budget

ANY_DEPTH = "/**/"
_EXECUTES = ("-exec", "-execdir", "-ok", "-okdir")
_ACTIONS = {*_EXECUTES, "-delete", "-print", "-print0", "-printf"}
_NAMES = ("-name", "-iname", "-path", "-ipath", "-wholename")
_NARROWS = (
    *("-regex", "-iregex", "-empty", "-size", "-newer", "-newermt", "-perm", "-user", "-group"),
    *("-mtime", "-mmin", "-atime", "-amin", "-ctime", "-cmin", "-xtype", "-lname", "-inum"),
)


def found(arguments: Sequence[str]) -> list[str]:
    """Patterns such as `src/**/*.pyc`. They end in a bare `*` when nothing narrows the search."""
    words = list(dropwhile(lambda word: word in ("-H", "-L", "-P", "-E", "-x", "--"), arguments))
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words))
    branches = list(_branches(words[len(roots) :]))
    acting = [tests for tests in branches if not _ACTIONS.isdisjoint(tests)]
    # Without an action, every branch is printed. One that prunes is meant to be skipped.
    chosen = acting or [tests for tests in branches if "-prune" not in tests] or branches
    names = [name for tests in chosen for name in _names(tests)]
    Budget(MAX_PATHS, "paths").spend(len(roots) * len(names))
    return [root.rstrip("/") + ANY_DEPTH + name for root in roots or ["."] for name in names]


def executed(arguments: Sequence[str]) -> Iterator[list[str]]:
    words = iter(arguments)
    for word in words:
        if word in _EXECUTES:
            template = _command(words)
            for path in found(arguments):
                yield [part.replace("{}", path) for part in template]


def _branches(expression: Sequence[str]) -> Iterator[list[str]]:
    """Its parts between each `-o` outside parentheses, without the commands that they run."""
    tests: list[str] = []
    depth, words = 0, iter(expression)
    for word in words:
        depth += (word == "(") - (word == ")")
        if word in ("-o", "-or") and not depth:
            yield tests
            tests = []
        else:
            tests.append(word)
        if word in _EXECUTES:
            _command(words)
    yield tests


def _names(branch: Sequence[str]) -> list[str]:
    tests = list(takewhile(lambda word: word not in _ACTIONS, branch))
    wanted = [
        (test, value)
        for before, test, value in zip(["", *tests], tests, [*tests[1:], ""], strict=False)
        if before not in ("!", "-not")
    ]
    names = [value.removeprefix("*/") for test, value in wanted if test in _NAMES]
    narrowed = ("-type", "l") in wanted or any(test in _NARROWS for test, _ in wanted)
    return [UNKNOWN if narrowed else "*"] if names in ([], ["*"]) else names


def _command(words: Iterator[str]) -> list[str]:
    return list(takewhile(lambda word: word not in (";", "+"), words))
