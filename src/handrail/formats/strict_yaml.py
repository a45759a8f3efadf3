"""Reads YAML in which a misspelt key must not pass, collecting each mistake with its line."""

from collections.abc import Collection
from difflib import get_close_matches

from handrail.formats.nodes import Node, ParseError
from handrail.formats.yaml_nodes import parse_yaml
from handrail.text import decoded

Mistake = tuple[int, str]


class StrictReader:
    def __init__(self) -> None:
        self.mistakes: list[Mistake] = []

    def load(self, data: bytes) -> Node | None:
        if "\0" in (text := decoded(data)[0]):
            self.mistakes.append((1, "this is not a text file"))
            return None
        try:
            return parse_yaml(text)
        except ParseError as error:
            self.mistakes.append((error.line, f"{error.cause}. {error.fix.removesuffix('.')}"))
            return None

    def fields(
        self, node: Node, optional: Collection[str], required: Collection[str] = ()
    ) -> dict[str, Node]:
        keys = [*required, *optional]
        if not isinstance(node.value, dict):
            self.report(node, f"expected `key: value` lines, with keys from {', '.join(keys)}")
            return {}
        self.mistakes += [(line, f"`{key}` is given twice") for key, line in node.repeated]
        for key, child in node.children.items():
            if key not in keys:
                self.report(child, f"unknown key `{key}`: {suggestion(str(key), keys)}")
        for key in required:
            if key not in node.children:
                self.report(node, f"`{key}` is missing")
        return {key: child for key, child in node.children.items() if key in keys}

    def text(self, key: str, node: Node | None, choices: Collection[str] = ()) -> str:
        """As it was written, so `no` and `1.10` stay text. Empty if the key is absent."""
        if node is None:
            return ""
        text = "" if node.value is None else (node.spelling or "").strip()
        if not text:
            self.report(node, f"`{key}` needs one value, as text")
        elif choices and text not in choices:
            self.report(node, f"`{key}` cannot be `{text}`: {suggestion(text, choices)}")
        return text

    def items(self, key: str, node: Node | None, least: int = 0) -> list[Node]:
        if node is None:
            return []
        if not isinstance(node.value, list | None):
            self.report(node, f"`{key}` must be a list: start each entry with `- `")
            return []
        if len(node.items) < least:
            self.report(node, f"`{key}` needs {least} or more entries")
        return node.items

    def report(self, node: Node, message: str) -> None:
        self.mistakes.append((node.line, message))


def suggestion(word: str, choices: Collection[str]) -> str:
    close = get_close_matches(word.lower()[:100], choices, n=1)
    return f"did you mean `{close[0]}`?" if close else f"use one of {', '.join(choices)}"
