"""The globs of path rules: `*`, `?` and `**`, with no braces and no character classes."""

import re

_TOKEN = re.compile(r"\*\*/|\*\*|.", re.DOTALL)


def glob_matches(glob: str, path: str) -> bool:
    """Whether `glob` matches the whole of `path`. One without a slash matches at any depth.

    It tracks every position that the glob can have reached, where a regular expression would
    backtrack for ever on `*a*a*a*a*b`.
    """
    reached = {0} if glob else set()
    for token in _TOKEN.findall(glob if "/" in glob else f"**/{glob}"):
        if not reached:
            return False
        reached = _advance(token, reached, path)
    return len(path) in reached


def _advance(token: str, reached: set[int], path: str) -> set[int]:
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
    return {at + 1 for at in inside if (path[at] != "/" if token == "?" else path[at] == token)}
