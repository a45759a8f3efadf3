"""Splitting Markdown into frontmatter and body, exactly as OpenHands does or forgivingly."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from handrail.formats.json_nodes import parse_json
from handrail.formats.nodes import EMPTY, Node, ParseError
from handrail.formats.yaml_nodes import parse_yaml

HEAD = re.compile(r"\s*-{3,}[ \t]*\n(.*?)^-{3,}\s*$", re.MULTILINE | re.DOTALL)  # for editing it
FIELD_START = re.compile(r"^(?=[\w-]+:)", re.MULTILINE)  # splits a head into its top-level fields
_DASHES = re.compile(r"^-{3,}\s*$", re.MULTILINE)
_BRACE = re.compile(r"^[{}]$", re.MULTILINE)  # OpenHands also takes frontmatter in JSON
_FIELD = re.compile(r"\s*[\w-]+:(?:\s|$)")
_PLAIN_VALUE = re.compile(r"( *(?:- +)?[\w-]+: +| *- +)([^\s\"'|>].*)")
_FLOW_LIST = re.compile(r"((?:triggers|paths|tools|skills): +\[)(.*?)(\](?:\s+#.*|\s*))")
_ITEM = re.compile(r"""("[^"]*+"|'[^']*+')|(?=[^,\s])(?:\{[^{}]*+\}|[^,\s]| ++(?!,|$))++""")
_MAX_REPAIRS = 20


class Document(NamedTuple):
    fields: Node
    body: str
    ignored_because: ParseError | None = None  # why apparent frontmatter was not read


def split(text: str, *, forgiving: bool, salvage: bool = False) -> Document:
    """Split Markdown into its fields and its body, or raise `ParseError`.

    `forgiving` supplies missing quotes. `salvage` also reads a field that is not YAML at all as
    plain text, at the cost of exact line numbers.
    """
    if not salvage or not (head := HEAD.match(text)):
        return _split(text, forgiving)
    # Text pasted from a web page may have no-break spaces.
    rest = text[head.end() :]
    try:
        return _split(head[0].replace(":\xa0", ": ") + rest, forgiving)
    except ParseError as error:
        if error.code != "frontmatter-invalid":
            raise
    fields = "".join(map(_as_plain_text, FIELD_START.split(head[1])))
    return _split(f"---\n{fields}---\n{rest}", forgiving)


def _split(text: str, forgiving: bool) -> Document:
    stripped = text.strip()
    line = text.count("\n", 0, len(text) - len(text.lstrip())) + 1
    fence = _BRACE if stripped.startswith(("{", "}")) else _DASHES
    if not (opening := fence.match(stripped)):
        return Document(EMPTY, stripped)
    if not (closing := fence.search(stripped, opening.end())):
        if fence is _BRACE or not _FIELD.match(stripped, opening.end()):
            return Document(EMPTY, stripped)
        cause, fix = "The frontmatter is never closed", "End it with a line that holds only `---`."
        return Document(EMPTY, stripped, ParseError("frontmatter-unclosed", line, cause, fix))

    head, body = stripped[opening.end() : closing.start()], stripped[closing.end() :].strip()
    line += opening[0].count("\n")
    if fence is _BRACE:
        return Document(_parse_json_head(head, line), body)
    fields = _parse_repairing(head, line)[0] if forgiving else parse_yaml(head, line)
    if isinstance(fields.value, dict):
        return Document(fields, body)
    if fields.value is None:
        return Document(EMPTY, body)
    cause = f"The text between the `---` lines is {fields.kind}, not `key: value` pairs"
    fix = "Put a space after each colon, or remove the first `---` if it is only a rule."
    return Document(EMPTY, body, ParseError("frontmatter-not-mapping", fields.line, cause, fix))


def add_missing_quotes(text: str) -> str:
    """Return the file with its frontmatter's missing quotes added; unchanged if none would help."""
    opening = _DASHES.match(text, len(text) - len(text.lstrip()))
    if not opening or not (closing := _DASHES.search(text, opening.end())):
        return text
    try:
        _, head = _parse_repairing(text[opening.end() : closing.start()], 1)
    except ParseError:
        return text
    return text[: opening.end()] + head + text[closing.start() :]


def _parse_json_head(head: str, line: int) -> Node:
    try:
        return parse_json("\n" * (line - 1) + "{" + head + "}")
    except ParseError as error:
        raise ParseError(error.code, error.line, error.cause, error.fix, crash=True) from None


def _parse_repairing(head: str, first_line: int) -> tuple[Node, str]:
    """Parse, quoting each plain value that YAML rejects. Also return the repaired text."""
    lines, errors = head.split("\n"), []
    while True:
        try:
            repaired = "\n".join(lines)
            return parse_yaml(repaired, first_line), repaired
        except ParseError as error:
            errors.append(error)
            unfixable = error.code != "frontmatter-invalid" or len(errors) > _MAX_REPAIRS
            if unfixable or not _quote_value(lines, error.line - first_line):
                raise errors[0] from None


def _as_plain_text(field: str) -> str:
    """Rewrite a field that is not valid YAML as the string, or list of strings, it looks like."""
    with suppress(ParseError):
        parse_yaml(field)
        return field
    key, _, value = field.partition(":")
    first, *items = (" ".join(part.split()) for part in re.split(r"\n\s*- +", value))
    plain = items if items and not first else " ".join([first, *items])
    return f"{key}: {json.dumps(plain, ensure_ascii=False)}\n"


def _quote_value(lines: list[str], index: int) -> bool:
    """Quote the value on line `index`, moving no line. Return whether anything changed."""
    if index >= len(lines):
        return False
    if flow := _FLOW_LIST.fullmatch(lines[index]):  # `[*.py, *.ts]` is two values, not one
        items = _ITEM.sub(lambda item: item[1] or _quoted(item[0]), flow[2])
        lines[index] = flow[1] + items + flow[3]
        return items != flow[2]
    start = index
    for above in range(index - 1, -1, -1):  # the line may only continue a value begun above
        if lines[above].strip() and _indent(lines[above]) < _indent(lines[index]):
            start = above if _continues(lines[above], lines[index]) else index
            break
    match = _PLAIN_VALUE.fullmatch(lines[start])
    if not match or match[2].count("[") > match[2].count("]"):
        return False
    end = start + 1
    while end < len(lines) and (not lines[end].strip() or _continues(lines[start], lines[end])):
        end += 1
    value = "\n".join([match[2], *lines[start + 1 : end]])
    text = value.rstrip()
    lines[start:end] = (match[1] + _quoted(text) + value[len(text) :]).split("\n")
    return True


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _continues(first: str, later: str) -> bool:
    """Whether the line `later` continues a plain value begun on the line `first`."""
    key_column = len(first) - len(first.lstrip(" -"))
    return _PLAIN_VALUE.fullmatch(first) is not None and _indent(later) > key_column


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
