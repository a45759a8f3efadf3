"""Reading Handrail's own YAML files: the settings and the test cases."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from handrail.config.reader import Reader
from handrail.config.scalars import did_you_mean
from handrail.errors import HandrailError
from handrail.formats.nodes import EMPTY, Node, ParseError
from handrail.formats.yaml_nodes import parse_yaml

VERSION = 1


@dataclass(frozen=True, slots=True)
class Document:
    path: Path
    name: str

    def read(self, keys: Collection[str]) -> Node:
        try:
            root = parse_yaml(Reader().source(self.path).text)
        except ParseError as flaw:
            raise HandrailError(f"{self.name}:{flaw.line}: {flaw.cause}. {flaw.fix}") from None
        if root.value is None:
            return EMPTY
        self.mapping(root, ("version", *keys))
        if (version := root.child("version")) and version.spelling != str(VERSION):
            self.refuse(version, f"This Handrail reads only version {VERSION} of the format.")
        return root

    def refuse(self, node: Node, problem: str) -> NoReturn:
        raise HandrailError(f"{self.name}:{node.line}: {problem}")

    def mapping(self, node: Node, keys: Collection[str]) -> None:
        """A key that is misspelt or repeated would silently switch something off."""
        if not isinstance(node.value, dict):
            self.refuse(node, f"This is {node.kind}; expected keys from: {', '.join(keys)}.")
        for key, child in node.children.items():
            if key not in keys:
                hint = did_you_mean(str(key), keys, f"The keys are: {', '.join(keys)}.")
                self.refuse(child, f"`{key}` means nothing here. {hint}")
        for key, _ in node.repeated:
            self.refuse(node.children[key], f"`{key}` is given twice.")

    def text(self, node: Node) -> str:
        """A scalar as it was typed: `true` is a command, and `1.10` no number."""
        if node.spelling is None:
            self.refuse(node, f"This is {node.kind}; expected text. Put it in quotes.")
        return node.spelling

    def texts(self, node: Node | None) -> tuple[str, ...]:
        return tuple(map(self.text, self.several(node)))

    def several(self, node: Node | None) -> list[Node]:
        """The items of a list, or a lone value as a list of one."""
        return [] if node is None else node.items if isinstance(node.value, list) else [node]

    def choice(self, node: Node, choices: Collection[str]) -> str:
        word = self.text(node)
        for choice in choices:
            if choice.lower() == word.lower():
                return choice
        self.refuse(node, f"`{word}` is not one of: {', '.join(choices)}.")
