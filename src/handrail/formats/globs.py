"""Matching globs with `*`, `?` and `**`, and expanding braces, which OpenHands' globs lack."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

_TOKEN = re.compile(r"\*\*/|\*\*|[^*?[]+|.", re.DOTALL)
_TOKEN_OR_CLASS = re.compile(r"\*\*/|\*\*|\[[^]/]+\]|[^*?[]+|.", re.DOTALL)
# Braces with no comma are part of a name, as in `{{project}}/`, except around an extension.
_BRACES = re.compile(r"\{(?P<options>[^{}]*,[^{}]*|(?<=\.\{)[^{}]+)\}")
# `[slug]` is a folder's name, so a class is ranges or at most three characters.
_BRACES_OR_CLASS = re.compile(rf"{_BRACES.pattern}|\[(?P<members>(?:\w-\w)+|\w{{1,3}})\]")


def glob_matches(glob: str, path: str, *, classes: bool = False) -> bool:
    """Whether `glob` matches the whole of `path`. One without a slash matches at any depth.

    It tracks every position that the glob can have reached, where a regular expression would
    backtrack forever on `*a*a*a*a*b`. With `classes`, `[a-z]` and `[!a-z]` match one character.
    """
    reached = {0} if glob else set()
    tokens = _TOKEN_OR_CLASS if classes else _TOKEN
    for token in tokens.findall(glob if "/" in glob else f"**/{glob}"):
        if not reached:
            return False
        reached = _advance(token, reached, path)
    return len(path) in reached


def expand_braces(glob: str, *, classes: bool = False) -> Iterator[str]:
    """Yield `*.js` and `*.ts` for `*.{js,ts}`. With `classes`, expand `[ch]` and `[0-9]` too.

    The results can repeat, and their number is exponential, so take only as many as you can use.
    """
    pending = [glob]
    while pending:
        glob = pending.pop()
        if not (found := (_BRACES_OR_CLASS if classes else _BRACES).search(glob)):
            yield glob
            continue
        options = found["options"].split(",") if found["options"] else _characters(found["members"])
        before, after = glob[: found.start()], glob[found.end() :]
        pending += [before + option.strip() + after for option in reversed(options)]


def _characters(members: str) -> list[str]:
    ranges = re.findall(r"(\w)(?:-(\w))?", members)
    return [chr(code) for low, high in ranges for code in range(ord(low), ord(high or low) + 1)]


def _advance(token: str, reached: set[int], path: str) -> set[int]:
    """Return the positions in `path` that `token` leads to from those in `reached`."""
    ahead = range(min(reached), len(path))
    if token == "**/":
        return reached | {at + 1 for at in ahead if path[at] == "/"}
    if token == "**":
        return {*ahead, len(path)}
    if token == "*":
        extended = set(reached)
        for at in ahead:
            if at in extended and path[at] != "/":
                extended.add(at + 1)
        return extended
    inside = reached - {len(path)}
    if token == "?":
        return {at + 1 for at in inside if path[at] != "/"}
    if token[0] == "[" and len(token) > 1:
        members = token.replace("[^", "[!", 1)
        return {at + 1 for at in inside if path[at] != "/" and fnmatchcase(path[at], members)}
    return {at + len(token) for at in inside if path.startswith(token, at)}
