"""Type rules for the fields of a JSON object, shared by MCP servers and plugin manifests."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from handrail.config.scalars import is_strings


class Rule(NamedTuple):
    expected: str  # completes "must be ..."
    test: Callable[[Any], bool]


class Problem(NamedTuple):
    field: str  # empty if it concerns the whole object
    cause: str  # a clause


def one_of(*choices: str) -> Rule:
    return Rule(" or ".join(f"`{choice}`" for choice in choices), lambda value: value in choices)


def map_of(expected: str, kind: Any) -> Rule:
    def test(value: Any) -> bool:
        if not isinstance(value, dict):
            return False
        return all(isinstance(key, str) and isinstance(item, kind) for key, item in value.items())

    return Rule(expected, test)


TEXT = Rule("a string", lambda value: isinstance(value, str))
NON_EMPTY = Rule("a string that is not empty", lambda value: isinstance(value, str) and value != "")
STRINGS = Rule("a list of strings", is_strings)
TEXT_MAP = map_of("a mapping of strings", str)


def broken_rule(entry: Mapping[str, Any], rules: Mapping[str, Rule]) -> Problem | None:
    """Return the problem with the first field of `entry` that fails its rule, if any."""
    for key, value in entry.items():
        if key in rules and not rules[key].test(value):
            return Problem(key, f"`{key}` must be {rules[key].expected}")
    return None
