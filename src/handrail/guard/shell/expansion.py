"""Expands a word as the shell would: quotes, tildes, variables, substitutions and braces.

Wildcards stay as they are, since only the caller knows whether the word is a path.
"""

import os
import re
from collections.abc import Callable, Iterable

from tree_sitter import Node

from handrail.guard.shell.state import BREAK, MARK, UNKNOWN, UNMARK, UNSET, Scope, alternatives
from handrail.shell.limits import MAX_WORD, TooComplex
from handrail.shell.parser import text


class Expander:
    """Expands words. `substitute` returns the text that replaces a `$(...)` or `<(...)`."""

    def __init__(self, scope: Scope, substitute: Callable[[Node], str]):
        self._variables = scope.variables
        self._substitute = substitute

    def words(self, nodes: Iterable[Node]) -> list[str]:
        return [
            _expand_tilde(word, node, self._variables).translate(UNMARK)
            for node in nodes
            for alternative in alternatives(self._expand(node, quoted=False))
            for word in alternative.split(BREAK)
            if word or (not alternative and node.type in ("string", "raw_string"))
        ]

    def value(self, node: Node) -> str:
        """Expand to one string, as on the right of an assignment."""
        if node.type == "array":
            return "".join(word + BREAK for word in self.words(node.named_children))
        return _expand_tilde(self._expand(node, quoted=True), node, self._variables)

    def _expand(self, node: Node, quoted: bool) -> str:
        match node.type:
            case "word" | "number" | "variable_name":
                return _unescape(text(node) if quoted else text(node).translate(MARK), ".")
            case "raw_string":
                return text(node)[1:-1]
            case "ansi_c_string":
                return unescape_c(text(node)[2:-1])
            case "string":
                return self._string(node)
            case "concatenation" | "command_name" | "translated_string":
                return _join(self._expand(part, quoted) for part in node.named_children)
            case "variable_assignment":
                value = node.child_by_field_name("value")
                return f"{text(node).partition('=')[0]}={self.value(value) if value else ''}"
            case "simple_expansion" | "expansion":
                result = self._variable(node)
            case "command_substitution" | "process_substitution":
                result = self._substitute(node).rstrip("\n")
            case _:
                for child in node.named_children:
                    self._expand(child, quoted)  # For the substitutions that it may hold.
                return UNKNOWN if node.named_children else text(node)
        return result if quoted else BREAK.join(result.split())

    def _string(self, node: Node) -> str:
        source, start, parts = node.text or b"", 1, []
        for child in node.named_children:
            if child.type != "string_content":
                # The grammar counts the blanks before an expansion as part of it.
                end = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
                parts += [_unescape_quoted(source[start:end]), self._expand(child, quoted=True)]
                start = child.end_byte - node.start_byte
        return _join([*parts, _unescape_quoted(source[start:-1])])

    def _variable(self, node: Node) -> str:
        if not node.named_children:
            return UNKNOWN
        name, *rest = node.named_children
        value = self._variables.get(text(name).partition("[")[0])  # Any element of an array.
        operator = "".join(map(text, node.children_by_field_name("operator")))
        argument = "".join(self.value(part) for part in rest)
        if not operator:
            return UNSET if value is None else value
        if operator in (":-", "-", ":=", "="):
            return value or argument
        if operator in (":+", "+"):
            return argument
        if operator in (":?", "?"):
            return value or UNKNOWN
        if operator in ("%", "%%", "#", "##") and value and len(value) < 1000:
            return _trim(value, operator, argument)
        return UNKNOWN


def unescape_c(escaped: str) -> str:
    """Decode `\\n`, `\\x2f` and the like, as `$'...'` and printf do."""

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if code[0] in "01234567" or len(code) > 1:
            return chr(int(code[1:], 16) if code[0] == "x" else int(code, 8))
        return {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)

    if "\\" not in escaped:
        return escaped
    return re.sub(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", character, escaped)


def _trim(value: str, operator: str, pattern: str) -> str:
    """Apply `${name%pattern}`, or its `%%`, `#` or `##` form."""
    from fnmatch import fnmatchcase

    cuts = [(value[:at], value[at:]) for at in range(len(value) + 1)]
    if "%" in operator:
        kept = [head for head, tail in cuts if fnmatchcase(tail, pattern)]
    else:
        kept = [tail for head, tail in cuts if fnmatchcase(head, pattern)]
    if operator in ("%%", "##"):  # These remove the longest match.
        return min(kept, key=len, default=value)
    return max(kept, key=len, default=value)


def _join(parts: Iterable[str]) -> str:
    word = ""
    for part in parts:
        word += part
        if len(word) > MAX_WORD:
            raise TooComplex(f"a word in it expands to more than {MAX_WORD:,} characters")
    return word


def _unescape_quoted(source: bytes) -> str:
    return _unescape(source.decode(errors="replace"), '[$`"\\\\\n]')


def _unescape(word: str, escapable: str) -> str:
    if "\\" not in word:
        return word
    return re.sub(rf"\\({escapable})", lambda escape: escape[1].strip("\n").translate(UNMARK), word)


def _expand_tilde(word: str, node: Node, variables: dict[str, str]) -> str:
    if not word.startswith("~") or text(node)[0] not in "~{":
        return word
    prefix, slash, rest = word.partition("/")
    variable = {"~": "HOME", "~+": "PWD", "~-": "OLDPWD"}.get(prefix, "")
    folder = variables.get(variable) or os.path.expanduser(prefix)
    return (f"/home/{prefix[1:]}" if folder == prefix else folder) + slash + rest
