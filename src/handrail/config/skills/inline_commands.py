"""Inline commands: the !`command` spans of a skill, whose output replaces them."""

import re
from collections.abc import Callable

# Fences and code spans come first, so that a command quoted in one is skipped.
_SPAN = re.compile(
    r"```.*?(?:```|\Z)|\\(?P<literal>!`[^`]+`)|!`(?P<command>[^`]+)`|`[^`]+`", re.DOTALL
)


def inline_commands(body: str) -> list[str]:
    if "!`" not in body:
        return []
    return [span["command"] for span in _SPAN.finditer(body) if span["command"]]


def replace_inline_commands(body: str, replacement: Callable[[str], str]) -> str:
    def replace(span: re.Match[str]) -> str:
        return replacement(span["command"]) if span["command"] else (span["literal"] or span[0])

    return _SPAN.sub(replace, body)
