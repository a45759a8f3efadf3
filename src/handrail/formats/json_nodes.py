"""Parsing JSON: into nodes with line numbers, or into plain values with no repeated key."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from handrail.formats.nodes import MAX_DEPTH, Node, ParseError, list_node, mapping_node, too_deep

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}]+')
_Tokens = Iterator[tuple[str, int]]


class RepeatedKeyError(ValueError):
    """An object has the same key twice. The message is the key."""


def loads_unique(text: str) -> Any:
    """Parse as `json.loads` does, but raise on a repeated key, since one value would be lost."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1:
                raise RepeatedKeyError(key)
        return dict(pairs)

    return json.loads(text, object_pairs_hook=unique)


def parse_json(text: str) -> Node:
    """Parse, or raise `ParseError`. The standard library validates; a second pass finds lines."""
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        raise _syntax_error(text, error) from None
    except RecursionError:
        raise too_deep(1) from None
    except ValueError:
        raise ParseError("json-invalid", 1, "A number is too long to read", "Shorten it.") from None
    tokens = _tokens(text)
    return _build_node(*next(tokens), tokens, 1)


def _syntax_error(text: str, error: json.JSONDecodeError) -> ParseError:
    before, after = text[: error.pos].rstrip(), text[error.pos :]
    line = error.lineno
    if not text.strip():
        cause, fix = "The file is empty", "Write `{}` in it, or delete it."
    elif after.startswith(("//", "/*", "#")):
        cause, fix = "JSON has no comments", "Remove the comment."
    elif before.endswith(",") and after.startswith(("}", "]")):
        line = before.count("\n") + 1
        cause, fix = "JSON allows no comma after the last item", "Remove the comma."
    else:
        cause = f"This is not valid JSON ({error.msg}: column {error.colno})"
        fix = "Correct the syntax."
    return ParseError("json-invalid", line, cause, fix)


def _tokens(text: str) -> _Tokens:
    line = 1
    for match in _TOKEN.finditer(text):
        if match[0] == "\n":
            line += 1
        else:
            yield match[0], line


def _scalar(token: str) -> Any:
    is_plain_string = token[0] == '"' and "\\" not in token  # most are, and slicing is far faster
    return token[1:-1] if is_plain_string else json.loads(token)


def _build_node(token: str, line: int, rest: _Tokens, depth: int) -> Node:
    if token not in ("{", "["):
        return Node(_scalar(token), line)
    if depth > MAX_DEPTH:
        raise too_deep(line)
    pairs, items = [], []
    for member, at in rest:
        if member in ("}", "]"):
            break
        if token == "{":
            pairs.append((_scalar(member), _build_node(next(rest)[0], at, rest, depth + 1)))
        else:
            items.append(_build_node(member, at, rest, depth + 1))
    return mapping_node(pairs, line) if token == "{" else list_node(items, line)
