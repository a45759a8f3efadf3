"""Reading Handrail's own YAML files, in which a misspelt or repeated key is an error."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NoReturn

from handrail.encoding import DecodedFile, decode, replace_bad_bytes
from handrail.errors import HandrailError
from handrail.formats.files import read_file
from handrail.formats.nodes import EMPTY, Node, ParseError
from handrail.formats.yaml_nodes import parse_yaml
from handrail.text import closest

Mistake = tuple[int, str]  # a line and a message
_PROSE_KEYS = ("reason", "title", "description", "name")  # only ever shown, never matched


class StrictReader:
    """Validates a YAML file's structure, collecting every mistake with its line."""

    def __init__(self) -> None:
        self.mistakes: list[Mistake] = []

    def load(self, data: bytes) -> Node | None:
        """Parse `data`, or report why not. An undecodable byte may be in a comment or in prose."""
        if not (file := decode(data)):
            self.report(1, "this is not a text file")
            return None
        if file.bad_line and file.codec != "utf-8":
            self._report_bad_byte(file, file.bad_line)
            return None
        try:
            root = parse_yaml(file.readable)
        except ParseError as error:
            if error.line in file.bad_bytes:
                self._report_bad_byte(file, error.line)
            self.report(error.line, f"{error.cause}. {error.fix.removesuffix('.')}")
            return None
        if file.bad_line and (start := _first_damaged_value(file)):
            later = (line for line in file.bad_bytes if line >= start)
            self._report_bad_byte(file, min(later, default=file.bad_line))
            return None
        return root

    def fields(
        self, node: Node, optional: Collection[str], required: Collection[str] = ()
    ) -> dict[str, Node]:
        """Return a mapping's known keys, reporting unknown, repeated and missing ones."""
        keys = [*required, *optional]
        if not isinstance(node.value, dict):
            self.report(node, f"expected `key: value` lines, with keys from {', '.join(keys)}")
            return {}
        for key, line in node.repeated:
            self.report(line, f"`{key}` is given twice")
        for key, child in node.children.items():
            if key not in keys:
                self.report(child, f"unknown key `{key}`: {suggestion(str(key), keys)}")
        for key in required:
            if key not in node.children:
                self.report(node, f"`{key}` is missing")
        return {key: child for key, child in node.children.items() if key in keys}

    def text(
        self, key: str, node: Node | None, choices: Collection[str] = (), *, any_case: bool = False
    ) -> str:
        """Return a non-empty scalar as written, so `no` and `1.10` stay text; "" if absent."""
        if node is None:
            return ""
        text = "" if node.value is None else (node.spelling or "").strip()
        if any_case:
            text = next((choice for choice in choices if choice.lower() == text.lower()), text)
        if not text:
            self.report(node, f"`{key}` needs one value, as text")
        elif choices and text not in choices:
            self.report(node, f"`{key}` cannot be `{text}`: {suggestion(text, choices)}")
        return text

    def verbatim(self, node: Node) -> str:
        """Return a scalar exactly as written, even if it is empty or padded with spaces."""
        if node.spelling is None:
            self.report(node, f"this is {node.kind}; expected text. Put it in quotes")
        return node.spelling or ""

    def items(self, key: str, node: Node | None, least: int = 0) -> list[Node]:
        """Return a list's entries, reporting anything else, or fewer than `least` of them."""
        if node is None:
            return []
        if not isinstance(node.value, list | None):
            self.report(node, f"`{key}` must be a list: start each entry with `- `")
            return []
        if len(node.items) < least:
            self.report(node, f"`{key}` needs {least} or more entries")
        return node.items

    def report(self, at: Node | int, message: str) -> None:
        self.mistakes.append((at.line if isinstance(at, Node) else at, message))

    def _report_bad_byte(self, file: DecodedFile, line: int) -> None:
        self.report(line, f"{file.describe_bad_byte(line)}. Save the file as UTF-8")


class StrictFile(StrictReader):
    """A `StrictReader` for one file that raises `HandrailError` at the first mistake."""

    def __init__(self, path: Path, name: str) -> None:
        super().__init__()
        self.path, self.name = path, name

    def read(self, keys: Collection[str]) -> Node:
        """Return the file's top mapping, which may hold `keys` and `version: 1`."""
        try:
            root = self.load(read_file(self.path))
        except ParseError as error:
            self.report(error.line, f"{error.cause}. {error.fix}")
        if root is None or root.value is None:
            return EMPTY
        version = self.fields(root, ("version", *keys)).get("version")
        if version and version.spelling != "1":
            self.report(version, "this Handrail reads only version 1 of the format")
        return root

    def report(self, at: Node | int, message: str) -> NoReturn:
        super().report(at, message)
        raise HandrailError(f"{self.name}:{self.mistakes[-1][0]}: {message}") from None


def one_or_many(node: Node | None) -> list[Node]:
    """Return the entries of a list, or a lone value as a list of one."""
    if node is None:
        return []
    return node.items if isinstance(node.value, list) else [node]


def suggestion(word: str, choices: Collection[str]) -> str:
    """Return a clause that names the closest of `choices`, or else all of them."""
    close = closest(word, choices, cutoff=0.6)
    return f"did you mean `{close}`?" if close else f"use one of {', '.join(choices)}"


def _first_damaged_value(file: DecodedFile) -> int | None:
    text = file.text.replace("\ufffd", "\ufffc")  # one that the author typed is no damage
    return min(_lines_with_bad_bytes(parse_yaml(replace_bad_bytes(text))), default=None)


def _lines_with_bad_bytes(node: Node) -> Iterator[int]:
    for key, child in node.children.items():
        if "\ufffd" in str(key):
            yield child.line
        if key not in _PROSE_KEYS:
            yield from _lines_with_bad_bytes(child)
    if "\ufffd" in (node.spelling or ""):
        yield node.line
