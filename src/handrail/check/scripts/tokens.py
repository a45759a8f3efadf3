"""A lexer for JavaScript, also used for JSON and jq, and a finder of object literals."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handrail.check.scripts.facts import UNKNOWN

_TOKEN = re.compile(
    r"""(?P<skip>\s+|//[^\n]*|/\*.*?\*/|\A\#![^\n]*)
      | (?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`)
      | (?P<name>[\w$]+)
      | (?P<sign>\?\.|\?\?|\|\||&&|=>|[=!]==?|\+=|.)""",
    re.VERBOSE | re.DOTALL,
)
_REGEX = re.compile(r"/(?![/*])(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n\[])+/")
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}  # how each changes the depth
_BEFORE_REGEX = {*"(,=:[!{;?", "&&", "||", "=>", "return"}


class Token(NamedTuple):
    kind: str  # string, regex, name or sign
    text: str  # a string's is its content
    row: int

    @property
    def code(self) -> str:
        """The text, unless it is only data."""
        return self.text if self.kind in ("name", "sign") else ""


def tokenize(text: str) -> list[Token]:
    tokens: list[Token] = []
    offset = row = 0
    while offset < len(text):
        # Only the token before a slash tells a regular expression from a division.
        regex = _REGEX.match(text, offset) if tokens and tokens[-1].code in _BEFORE_REGEX else None
        match = regex or _TOKEN.match(text, offset)
        assert match  # the last alternative takes any character
        kind = match.lastgroup or "regex"
        if kind in ("string", "regex"):
            tokens.append(Token(kind, re.sub(r"""\\(["'`])""", r"\1", match[0][1:-1]), row))
        elif kind != "skip":
            tokens.append(Token(kind, match[0], row))
        offset, row = match.end(), row + match[0].count("\n")
    return tokens


def closing(tokens: Sequence[Token], opening: int) -> int:
    """Return the index of the bracket that closes the one at `opening`."""
    depth = 0
    for index in range(opening, len(tokens)):
        depth += _BRACKETS.get(tokens[index].code, 0)
        if depth == 0:
            return index
    return len(tokens) - 1


def objects(tokens: Sequence[Token]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each outermost object literal: the index of its brace, and its fields."""
    index = 0
    while index < len(tokens):
        if _opens_object(tokens, index):
            end = closing(tokens, index)
            yield index, dict(_fields(tokens[index : end + 1]))
            index = end
        index += 1


def objects_in(text: str) -> list[dict[str, str]]:
    return [fields for _, fields in objects(tokenize(text))] if "{" in text else []


def _opens_object(tokens: Sequence[Token], index: int) -> bool:
    ahead = [token.code for token in tokens[index : index + 3]]
    if len(ahead) < 3 or ahead[0] != "{" or ahead[2] not in (":", ",", "}"):
        return False
    after = tokens[closing(tokens, index) + 1 :][:1]
    return not (after and after[0].code == "=")  # that is a destructuring pattern


def _fields(tokens: Sequence[Token], prefix: str = "") -> Iterator[tuple[str, str]]:
    index = 1
    while index < len(tokens) - 1:
        start = index
        while index < len(tokens) - 1 and tokens[index].code != ",":
            index = closing(tokens, index) + 1
        key, value = prefix + tokens[start].text, tokens[start + 2 : index]
        if value and value[0].code == "{" and prefix.count(".") < 3:
            yield key, UNKNOWN
            yield from _fields(value, key + ".")
        else:
            yield key, _literal(value)
        index += 1


def _literal(value: Sequence[Token]) -> str:
    if len(value) != 1:
        return UNKNOWN
    kind, text, _ = value[0]
    is_plain = kind == "string" and not re.search(f"[{UNKNOWN}%]|\\$\\{{|\\\\\\(", text)
    return text.lower() if is_plain or text in ("true", "false", "null", "0") else UNKNOWN
