"""Splitting a command line into plain commands, for a permission that must match each of them."""

import re
import shlex
from collections.abc import Iterator

from tree_sitter import Node

from handrail.shell.limits import TooComplex
from handrail.shell.parser import Script, text

_JOINS = ("program", "list", "pipeline", "redirected_statement", "negated_command", "subshell")
_WORDS = (
    *("command_name", "word", "number", "concatenation", "string", "string_content", "raw_string"),
    *("simple_expansion", "variable_name", "special_variable_name"),
)
_EXPANDS = re.compile(r"[$*?[{~]")
_HARMLESS_REDIRECTS = ("2>&1", "1>&2", ">&2", ">/dev/null", "2>/dev/null", "&>/dev/null")


def plain_commands(line: str) -> list[tuple[str, ...]]:
    """Return the words of each command, or nothing if the words do not say all that the line does.

    They do not if it assigns a variable, redirects to a file, substitutes a command, or has
    control flow. A word with a variable or a glob stays as written, as its quotes matter.
    """
    try:
        script = Script(line)
        return [] if script.root.has_error else list(_commands(script, script.root))
    except (TooComplex, RecursionError, ValueError):
        return []


def _commands(script: Script, node: Node) -> Iterator[tuple[str, ...]]:
    if node.type in _JOINS:
        for child in node.named_children:
            yield from _commands(script, child)
    elif node.type == "command" and all(map(_is_word, node.named_children)):
        source = script.text(node)
        if "`" in source or "\\" in source:  # where bash and the grammar may disagree
            raise ValueError
        written = [script.text(child) for child in node.named_children]
        pairs = zip(written, shlex.split(source), strict=True)
        yield tuple(word if _EXPANDS.search(word) else shlex.quote(plain) for word, plain in pairs)
    elif node.type != "comment" and text(node).replace(" ", "") not in _HARMLESS_REDIRECTS:
        raise ValueError


def _is_word(node: Node) -> bool:
    return node.type in _WORDS and all(map(_is_word, node.named_children))
