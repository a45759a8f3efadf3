"""Repairs of frontmatter. Each replaces the text of one value, so comments and layout stay."""

import json
import re
from collections.abc import Callable, Iterable

import yaml

from handrail.check.findings import Finding
from handrail.check.rules.agents import equivalent_tools
from handrail.config.scalars import KEBAB_CASE
from handrail.formats.frontmatter import HEAD, add_missing_quotes
from handrail.formats.nodes import ParseError
from handrail.formats.yaml_nodes import parse_yaml

_Fields = dict[str, yaml.Node]
_Edit = tuple[int, int, str]  # start, end, new text


def _field_repair(edits: Callable[[_Fields, Finding], Iterable[_Edit]]) -> Callable[..., str]:
    """Make a repair from a function that yields edits to the frontmatter's fields."""

    def repair(text: str, finding: Finding) -> str:
        if not (match := HEAD.match(text)):
            return text
        head = match[1]
        try:
            parse_yaml(head)  # enforces the limits on depth and aliases
            if not isinstance(root := yaml.compose(head, yaml.SafeLoader), yaml.MappingNode):
                return text
            fields = {key.value: value for key, value in root.value}
            for start, end, new in sorted(edits(fields, finding), reverse=True):
                head = head[:start] + new + head[end:]
            parse_yaml(head)
        except (ParseError, yaml.YAMLError):
            return text
        return text[: match.start(1)] + head + text[match.end(1) :]

    return repair


def _source(node: yaml.Node) -> str:
    return str(node.start_mark.buffer)[node.start_mark.index : node.end_mark.index]


def _replace(node: yaml.Node, new: str) -> _Edit:
    start = node.start_mark.index
    return start, start + len(_source(node).rstrip()), new


def _is_one_line(node: yaml.Node) -> bool:
    """Return whether a value is on one line, and so has no comments inside it."""
    return node.start_mark.line == node.end_mark.line


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[\w/][\w /.-]*", text) and parse_yaml(text).value == text
    return text if is_plain else _quoted(text)


def _flow_list(items: Iterable[str]) -> str:
    return f"[{', '.join(map(_scalar, items))}]"


def _split_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _quote_string_fields(fields: _Fields, finding: Finding) -> Iterable[_Edit]:
    for key in ("description", "license", "compatibility"):
        node = fields.get(key)
        is_inline = isinstance(node, yaml.ScalarNode) or getattr(node, "flow_style", False)
        if node and is_inline and _is_one_line(node) and not node.tag.endswith((":str", ":null")):
            yield _replace(node, _quoted(_source(node)))


def _name_after_folder(fields: _Fields, finding: Finding) -> Iterable[_Edit]:
    node, folder = fields.get("name"), finding.path.parent.name
    if not (isinstance(node, yaml.ScalarNode) and _is_one_line(node)):
        return
    if node.value != folder and KEBAB_CASE.fullmatch(folder):
        yield _replace(node, ("" if _source(node) else " ") + _scalar(folder))


def _list_triggers(fields: _Fields, finding: Finding) -> Iterable[_Edit]:
    node = fields.get("triggers")
    if node is None or node.tag.endswith(":null"):
        return
    if isinstance(node, yaml.ScalarNode) and node.value and _is_one_line(node):
        yield _replace(node, _flow_list(_split_commas(node.value)))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            if isinstance(item, yaml.ScalarNode) and item.value and not item.tag.endswith(":str"):
                yield _replace(item, _quoted(item.value))


def _rename_tools(fields: _Fields, finding: Finding) -> Iterable[_Edit]:
    if (node := fields.get("tools")) is None:
        return
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    if not all(isinstance(item, yaml.ScalarNode) for item in items):
        return
    names = [name for item in items for name in _split_commas(item.value)]
    if not (intended := equivalent_tools(names)):
        return
    tools = list(dict.fromkeys(intended))
    if not isinstance(node, yaml.SequenceNode) or node.flow_style or len(names) > len(items):
        if "#" not in _source(node):
            yield _replace(node, _flow_list(tools))
        return
    for index, (item, tool) in enumerate(zip(items, intended, strict=True)):
        start, end, _ = _replace(item, tool)
        line_start = start - item.start_mark.column
        # OpenHands refuses a tool that is named twice, so the repeat stays only as a comment.
        if tool in intended[:index]:
            dash = str(item.start_mark.buffer).index("-", line_start)
            yield dash, end, f"# {item.value} is {tool} too"
        else:
            yield start, end, tool


REPAIRS: dict[str, Callable[[str, Finding], str]] = {
    "frontmatter-invalid": lambda text, _: add_missing_quotes(text),
    "field-invalid": _field_repair(_quote_string_fields),
    "skill-name-mismatch": _field_repair(_name_after_folder),
    "skill-triggers-invalid": _field_repair(_list_triggers),
    "agent-unknown-tool": _field_repair(_rename_tools),
}
