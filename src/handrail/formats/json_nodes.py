"""JSON text to nodes. The standard library judges it; a second pass finds the lines."""

import json
import re
from collections.abc import Iterator

from handrail.formats.nodes import MAX_DEPTH, Node, ParseError, list_node, mapping_node, too_deep

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}]+')
_Tokens = Iterator[tuple[str, int]]


def parse_json(text: str) -> Node:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        raise _invalid(text, error) from None
    except RecursionError:
        raise too_deep(1) from None
    except ValueError:
        raise ParseError("json-invalid", 1, "A number is too long to read", "Shorten it.") from None
    tokens = _tokens(text)
    return _node(*next(tokens), tokens, 1)


def _invalid(text: str, error: json.JSONDecodeError) -> ParseError:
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


def _node(token: str, line: int, rest: _Tokens, depth: int) -> Node:
    if token not in ("{", "["):
        return Node(json.loads(token), line)
    if depth > MAX_DEPTH:
        raise too_deep(line)
    pairs, items = [], []
    for member, at in rest:
        if member in ("}", "]"):
            break
        if token == "{":
            pairs.append((json.loads(member), _node(next(rest)[0], at, rest, depth + 1)))
        else:
            items.append(_node(member, at, rest, depth + 1))
    return mapping_node(pairs, line) if token == "{" else list_node(items, line)
