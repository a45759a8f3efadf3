"""Works out which paths a `find` command would visit, and what it would run."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from handrail.guard.shell.state import UNKNOWN
from handrail.shell.limits import MAX_PATHS, Budget

ANY_DEPTH = "/**/"
_EXEC_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_ACTIONS = {*_EXEC_ACTIONS, "-delete", "-print", "-print0", "-printf"}
_NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename")
_OTHER_TESTS = (
    *("-regex", "-iregex", "-empty", "-size", "-newer", "-newermt", "-perm", "-user", "-group"),
    *("-mtime", "-mmin", "-atime", "-amin", "-ctime", "-cmin", "-xtype", "-lname", "-inum"),
)


def path_patterns(arguments: Sequence[str]) -> list[str]:
    """Return patterns such as `src/**/*.pyc`, ending in a bare `*` if no test narrows them."""
    words = list(dropwhile(lambda word: word in ("-H", "-L", "-P", "-E", "-x", "--"), arguments))
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words))
    branches = list(_branches(words[len(roots) :]))
    acting = [tests for tests in branches if not _ACTIONS.isdisjoint(tests)]
    # Without an action, every branch is printed. One that prunes is meant to be skipped.
    chosen = acting or [tests for tests in branches if "-prune" not in tests] or branches
    names = [name for tests in chosen for name in _name_patterns(tests)]
    Budget(MAX_PATHS, "paths").spend(len(roots) * len(names))
    return [root.rstrip("/") + ANY_DEPTH + name for root in roots or ["."] for name in names]


def exec_commands(arguments: Sequence[str]) -> Iterator[list[str]]:
    words = iter(arguments)
    for word in words:
        if word in _EXEC_ACTIONS:
            template = _take_command(words)
            for path in path_patterns(arguments):
                yield [part.replace("{}", path) for part in template]


def _branches(expression: Sequence[str]) -> Iterator[list[str]]:
    """Split an expression at each `-o` outside parentheses, dropping the commands that it runs."""
    tests: list[str] = []
    depth, words = 0, iter(expression)
    for word in words:
        depth += {"(": 1, ")": -1}.get(word, 0)
        if word in ("-o", "-or") and not depth:
            yield tests
            tests = []
        else:
            tests.append(word)
        if word in _EXEC_ACTIONS:
            _take_command(words)
    yield tests


def _name_patterns(branch: Sequence[str]) -> list[str]:
    tests = list(takewhile(lambda word: word not in _ACTIONS, branch))
    wanted = [
        (test, value)
        for before, test, value in zip(["", *tests], tests, [*tests[1:], ""], strict=False)
        if before not in ("!", "-not")
    ]
    names = [value.removeprefix("*/") for test, value in wanted if test in _NAME_TESTS]
    narrowed = ("-type", "l") in wanted or any(test in _OTHER_TESTS for test, _ in wanted)
    return [UNKNOWN if narrowed else "*"] if names in ([], ["*"]) else names


def _take_command(words: Iterator[str]) -> list[str]:
    return list(takewhile(lambda word: word not in (";", "+"), words))
