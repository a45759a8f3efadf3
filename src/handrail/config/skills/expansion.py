"""Expanding a skill's text: its arguments, and the !`command` spans that their output replaces."""

import re
import shlex
from collections.abc import Callable

from handrail.config.values import Input, Skill

# `$1.50` and `$100` are prices.
_PLACEHOLDER = re.compile(r"\$ARGUMENTS\b|\$([1-9])(?![.,]?\d)|\$\{([^{}\s]+)\}")
# Fences and code spans come first, so that a command quoted in one is skipped.
_SPAN = re.compile(
    r"```.*?(?:```|\Z)|\\(?P<literal>!`[^`]+`)|!`(?P<command>[^`]+)`|`[^`]+`", re.DOTALL
)


def fill_arguments(
    skill: Skill, arguments: str, text: str | None = None
) -> tuple[str, tuple[Input, ...]]:
    """Return `text` (by default the skill's body) filled in, and the inputs that have no value.

    A missing input keeps its `${name}`. So does a `$2` in a skill that was given one word, as it
    may be shell code; in a plugin command it is an optional argument, and becomes empty.
    """
    words = split_arguments(arguments)
    values = _input_values(skill.inputs, words)

    def replacement(match: re.Match[str]) -> str:
        position, name = match.groups()
        if name:
            return values.get(name, match[0])
        if not position:
            return arguments
        if int(position) <= len(words):
            return words[int(position) - 1]
        return "" if skill.form == "command" else match[0]

    missing = tuple(each for each in skill.inputs if each.name not in values)
    return _PLACEHOLDER.sub(replacement, skill.body if text is None else text), missing


def split_arguments(arguments: str) -> list[str]:
    lexer = shlex.shlex(arguments, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:  # an apostrophe in plain prose
        return arguments.split()


def _input_values(inputs: tuple[Input, ...], words: list[str]) -> dict[str, str]:
    """Assign `name=value` words, then the others in order. The last input takes any extra."""
    names = [each.name for each in inputs]
    values, positional = {}, []
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name in names:
            values[name] = value
        else:
            positional.append(word)
    unfilled = [name for name in names if name not in values]
    if unfilled and len(positional) > len(unfilled):
        positional[len(unfilled) - 1 :] = [" ".join(positional[len(unfilled) - 1 :])]
    return values | dict(zip(unfilled, positional, strict=False))


def inline_commands(body: str) -> list[str]:
    if "!`" not in body:
        return []
    return [span["command"] for span in _SPAN.finditer(body) if span["command"]]


def replace_inline_commands(body: str, replacement: Callable[[str], str]) -> str:
    def replace(span: re.Match[str]) -> str:
        return replacement(span["command"]) if span["command"] else (span["literal"] or span[0])

    return _SPAN.sub(replace, body)
