"""Parsing YAML into nodes with line numbers, within limits on nesting and alias expansion."""

from collections.abc import Iterator
from typing import Any

import yaml

from handrail.formats.nodes import MAX_DEPTH, Node, ParseError, list_node, mapping_node, too_deep

MAX_VALUES = 100_000
_MAX_DIGITS = 1000  # converting takes quadratic time
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"


def parse_yaml(text: str, first_line: int = 1) -> Node:
    """Parse, or raise `ParseError`. `first_line` is where `text` starts in its file."""
    try:
        # Each level of nesting takes one of these marks, so most texts need no check.
        if "&" in text or sum(map(text.count, "[{-:?,")) > MAX_DEPTH:
            _check_limits(text, first_line)
        loader = _Loader(text)
        root = loader.get_single_node()
        return _build_node(root, root, loader, first_line, 1) if root else Node(None, first_line)
    except yaml.YAMLError as error:
        raise _syntax_error(error, text, first_line) from None


def _syntax_error(error: yaml.YAMLError, text: str, first_line: int) -> ParseError:
    problem = getattr(error, "problem", None) or getattr(error, "reason", "")
    mark = getattr(error, "problem_mark", None)
    line = mark.line if mark else text.encode().count(b"\n", 0, getattr(error, "position", 0))
    if "nesting depth" in problem:  # libyaml looks ahead, and may meet its own limit first
        return too_deep(first_line + line)
    # A bracket or quote left open is only noticed further down: name where it began.
    context, start = getattr(error, "context", None) or "", getattr(error, "context_mark", None)
    if start and any(word in context for word in ("flow", "quoted", "simple key")):
        line = start.line
    written = "".join(text.split("\n")[line : line + 1])
    return ParseError("frontmatter-invalid", first_line + line, *_explain(problem, written))


def _explain(problem: str, line: str) -> tuple[str, str]:
    """Return the cause and the fix for a YAML error on `line`."""
    if "mapping values are not allowed" in problem:
        return "A value holds an unquoted colon, which is not valid YAML", "Quote the value."
    if line.lstrip(" ").startswith("\t"):
        return "The line is indented with a tab, which is not valid YAML", "Indent with spaces."
    if ":\xa0" in line:
        return "A no-break space follows the colon, which is not valid YAML", "Retype the space."
    fix = "Put a space after each key's colon, and quote any value that starts with punctuation."
    return f"This is not valid YAML ({problem})", fix


def _check_limits(text: str, first_line: int) -> None:
    """Raise if composing `text` would overflow the C stack or memory, judging by its events."""
    total, open_collections = 0, []
    sizes: dict[str | None, int] = {}
    events: Iterator[Any] = yaml.parse(text, _Loader)
    for event in events:
        line = first_line + event.start_mark.line
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            size = sizes[event.anchor] = 1 + len(event.value) // 100
            total += size
        elif isinstance(event, yaml.CollectionStartEvent):
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
            open_collections.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = total - before
        if len(open_collections) > MAX_DEPTH:
            raise too_deep(line)
        if total > MAX_VALUES:
            cause = f"The YAML expands past Handrail's limit of {MAX_VALUES:,} values"
            raise ParseError("file-too-complex", line, cause, "Use fewer aliases.")


def _build_node(node: yaml.Node, key: yaml.Node, loader: Any, first_line: int, depth: int) -> Node:
    line = first_line + key.start_mark.line
    if isinstance(node, yaml.ScalarNode):
        value = node.value if node.tag == _TAG + "str" else _construct(node, loader, line)
        return Node(value, line, spelling=node.value)
    if depth > MAX_DEPTH:
        raise too_deep(line)
    if isinstance(node, yaml.SequenceNode) and node.tag == _TAG + "seq":
        items = [_build_node(item, item, loader, first_line, depth + 1) for item in node.value]
        return list_node(items, line)
    if not isinstance(node, yaml.MappingNode) or node.tag != _TAG + "map":
        return Node(_construct(node, loader, line), line)
    merges = any(name.tag == _TAG + "merge" for name, _ in node.value)
    loader.flatten_mapping(node)
    pairs = []
    for name, child in node.value:
        if not isinstance(name, yaml.ScalarNode):
            cause = "A value that starts with `{{` or `[` is read as a key, which is not valid YAML"
            at = first_line + name.start_mark.line
            raise ParseError("frontmatter-invalid", at, cause, "Quote the value.")
        key_value = _build_node(name, name, loader, first_line, depth).value
        pairs.append((key_value, _build_node(child, name, loader, first_line, depth + 1)))
    # Overriding a merged key does not count as repeating it.
    return mapping_node(list(dict(pairs).items()) if merges else pairs, line)


def _construct(node: yaml.Node, loader: Any, line: int) -> object:
    if node.tag in (_TAG + "int", _TAG + "float") and len(node.value) > _MAX_DIGITS:
        cause = f"The number is past Handrail's limit of {_MAX_DIGITS:,} digits"
        raise ParseError("file-too-complex", line, cause, "Quote the value.")
    try:
        return loader.construct_object(node, deep=True)
    except (ValueError, LookupError, AttributeError):  # `2025-13-01`, `!!bool maybe`
        cause = f"YAML takes this value for a {node.tag.removeprefix(_TAG)} and cannot read it"
        fix = "Quote the value."
        raise ParseError("frontmatter-invalid", line, cause, fix, crash=True) from None
