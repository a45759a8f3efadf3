"""Converting parsed values as loosely as OpenHands' validator does; None where that fails."""

import re
from collections.abc import Iterable

from handrail.config.context import Report
from handrail.formats.nodes import Node
from handrail.text import closest

KEBAB_CASE = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_BOOLEANS = {
    **dict.fromkeys((1, "1", "on", "t", "true", "y", "yes"), True),
    **dict.fromkeys((0, "0", "off", "f", "false", "n", "no"), False),
}
_INTEGER = re.compile(r"([+-]?[0-9](?:_?[0-9]){0,4000})(?:\.0+)?")


def as_bool(value: object) -> bool | None:
    if isinstance(value, str):
        return _BOOLEANS.get(value.lower())
    return _BOOLEANS.get(value) if isinstance(value, int | float) else None


def as_int(value: object) -> int | None:
    if isinstance(value, str):
        return int(match[1]) if (match := _INTEGER.fullmatch(value.strip())) else None
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**63 else None
    return int(value) if isinstance(value, int) else None


def as_float(value: object) -> float | None:
    try:
        return float(value) if isinstance(value, str | int | float) else None
    except (ValueError, OverflowError):
        return None


def is_strings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def as_text(node: Node | None, report: Report, default: str = "") -> str:
    """Return any value as text. OpenHands turns `on` into `True`, and no value into `None`."""
    if node is None:
        return default
    if not report.runtime.forgiving:
        return str(node.value)
    if node.value is None:
        return default
    if isinstance(node.value, list):  # `argument-hint: [file]` was not meant as a list
        return "[" + ", ".join(as_text(item, report) for item in node.items) + "]"
    if isinstance(node.value, dict):  # nor `- fix: typo` as a mapping
        pairs = (f"{key}: {as_text(item, report)}" for key, item in node.children.items())
        return " ".join(pairs).rstrip()
    return str(node.value) if node.spelling is None else node.spelling


def as_name(node: Node | None, report: Report, default: str) -> str:
    """Return a name, or `default`. OpenHands keeps it unstripped, even if it is empty."""
    name = as_text(node, report, default)
    return (name.strip() or default) if report.runtime.forgiving else name


def as_names(node: Node | None, report: Report) -> tuple[str, ...]:
    """Return the items of a list, or of one comma-separated string."""
    if node is None or node.value is None:
        return ()
    if isinstance(node.value, list):
        return tuple(as_text(item, report) for item in node.items)
    return stripped(as_text(node, report).split(","))


def stripped(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, texts)))


def did_you_mean(word: str, choices: Iterable[str], otherwise: str) -> str:
    """Return a fix that names the closest of `choices`, or `otherwise` if none is close."""
    close = closest(word, choices)
    return f"Did you mean `{close}`?" if close else otherwise
