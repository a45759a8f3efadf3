"""`Node`, a parsed JSON or YAML value with its line number, and `ParseError`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

MAX_DEPTH = 50


@dataclass
class ParseError(Exception):
    code: str
    line: int
    cause: str
    fix: str
    crash: bool = False  # OpenHands raises an unexpected exception here


class Node(NamedTuple):
    value: Any  # plain data, children included
    line: int  # that of its key, if it has one
    children: Mapping[Any, "Node"] = {}  # by key or by position
    spelling: str | None = None  # a YAML scalar as written: `on`, not True
    repeated: tuple[tuple[Any, int], ...] = ()  # (key, line) of values that a later one replaced

    def child(self, *keys: str) -> "Node | None":
        """Return the child under the first of `keys` that is present."""
        for key in keys:
            if key in self.children:
                return self.children[key]
        return None

    def given(self, *keys: str) -> "Node | None":
        """Like `child`, but treat a null value as absent."""
        found = self.child(*keys)
        return None if found is None or found.value is None else found

    @property
    def items(self) -> list["Node"]:
        return list(self.children.values())

    @property
    def kind(self) -> str:
        """The value's type as a phrase for a message, such as "a list"."""
        return _KINDS.get(type(self.value), "a date")


_KINDS = {
    type(None): "empty",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    str: "a string",
    bytes: "binary data",
    list: "a list",
    set: "a set",
    dict: "a mapping",
}
EMPTY = Node({}, 1)


def mapping_node(pairs: list[tuple[Any, Node]], line: int) -> Node:
    children = dict(pairs)
    repeated = tuple((key, node.line) for key, node in pairs if children[key] is not node)
    value = {key: node.value for key, node in children.items()}
    return Node(value, line, children, repeated=repeated)


def list_node(items: list[Node], line: int) -> Node:
    return Node([item.value for item in items], line, dict(enumerate(items)))


def too_deep(line: int) -> ParseError:
    cause = f"The data is nested past Handrail's limit of {MAX_DEPTH} levels"
    return ParseError("file-too-complex", line, cause, "Flatten it.")
