"""Repairs of JSON syntax, repeated keys and the `mcpServers` wrapper, and their helpers."""

import json
import re
import textwrap
from collections.abc import Callable
from itertools import count
from typing import Any

from handrail.check.findings import Finding
from handrail.edits import edit_json
from handrail.formats.json_nodes import loads_unique

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENT = re.compile(
    rf"{_STRING}|^[ \t]*(?://|#)(?P<whole>[^\n]*)\n|[ \t]*(?://(?P<end>[^\n]*)|/\*(?P<block>.*?)\*/)",
    re.MULTILINE | re.DOTALL,
)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_KEY = re.compile(rf"({_STRING})(\s*:)?")
_MARK = "\ue000"  # private use: no file that we can read holds it in a key


def parse_object(text: str) -> dict[str, Any] | None:
    """Return the JSON object, or None if there is none or saving it would lose a repeated key."""
    try:
        value = loads_unique(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def rename_key(mapping: dict[str, Any], old: str, new: str) -> None:
    """Rename a key, keeping its position."""
    pairs = [(new if key == old else key, value) for key, value in mapping.items()]
    mapping.clear()
    mapping.update(pairs)


def wrap(text: str, key: str, outside: dict[str, Any]) -> str:
    """Move the object under `key` with its layout intact, and leave `outside` beside it."""
    inside = {name: value for name, value in json.loads(text).items() if name not in outside}
    inner = edit_json(text, inside).strip()
    indent = re.search(r"\n([ \t]+)\S", text)
    inner = textwrap.indent(inner, indent[1] if indent else "").strip()
    return edit_json(text, {**outside, key: _MARK}).replace(f'"{_MARK}"', inner)


def _make_strict(text: str, finding: Finding) -> str:
    """Drop trailing commas, and move comments to a `_comments` key that OpenHands ignores."""
    comments = []

    def extract(match: re.Match[str]) -> str:
        if match.lastgroup is None:
            return match[0]
        comments.append(match[match.lastgroup].strip())
        return ""

    strict = _TRAILING_COMMA.sub(lambda match: match[1] or "", _COMMENT.sub(extract, text))
    value = parse_object(strict)
    if value is None:
        return text
    if not comments:
        return strict
    if "_comments" in value or ("$schema" in value and finding.path.name != "hooks.json"):
        return text  # the key is taken, or the schema may forbid it
    return edit_json(strict, {"_comments": comments, **value})


def _merge_repeated_keys(text: str, finding: Finding) -> str:
    """Join the lists under a repeated key. Other values are left for the author to choose."""
    numbers = count()

    def numbered(match: re.Match[str]) -> str:
        return f'{match[1][:-1]}{_MARK}{next(numbers)}"{match[2]}' if match[2] else match[0]

    unique_keys = _KEY.sub(numbered, text)
    if _MARK in text or (value := parse_object(unique_keys)) is None:
        return text
    _join_lists(value)
    return re.sub(rf'{_MARK}\d+"', '"', edit_json(unique_keys, value))


def _join_lists(value: Any) -> None:
    if isinstance(value, dict):
        first: dict[str, Any] = {}
        for key, item in list(value.items()):
            earlier = first.setdefault(key.partition(_MARK)[0], item)
            if earlier is not item and isinstance(earlier, list) and isinstance(item, list):
                earlier += value.pop(key)
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            _join_lists(item)


def _wrap_servers(text: str, finding: Finding) -> str:
    value = parse_object(text) or {}
    for key in ("servers", "mcp_servers"):
        if isinstance(value.get(key), dict) and "mcpServers" not in value:
            rename_key(value, key, "mcpServers")
            return edit_json(text, value)
    servers = [key for key, item in value.items() if isinstance(item, dict)]
    if servers and all({"command", "url"} & value[key].keys() for key in servers):
        return wrap(text, "mcpServers", {key: value[key] for key in value if key not in servers})
    return text


REPAIRS: dict[str, Callable[[str, Finding], str]] = {
    "json-invalid": _make_strict,
    "json-repeated-key": _merge_repeated_keys,
    "mcp-no-wrapper": _wrap_servers,
}
