"""Read Markdown with frontmatter forgivingly, and write it back with as few changes as possible."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from handrail.edits import File
from handrail.encoding import decode_any, replace_bad_bytes
from handrail.errors import HandrailError
from handrail.formats import frontmatter
from handrail.formats.frontmatter import FIELD_START, HEAD
from handrail.formats.nodes import EMPTY, Node, ParseError
from handrail.formats.yaml_nodes import parse_yaml
from handrail.ship.folder import BrokenAtSource, Folder, Undecodable


@dataclass(slots=True)
class MarkdownFile:
    fields: dict[str, Any]
    body: str
    repairs: list[str] = field(default_factory=list)
    undecodable: str = ""  # where and why, if it can only be copied as it is
    _parsed: frontmatter.Document = field(default=frontmatter.Document(EMPTY, ""))
    _head: str = ""
    _original: File | None = None

    def text(self, key: str) -> str:
        """Return a field as typed, so that `1.10` and `on` stay strings."""
        node = self._parsed.fields.given(key)
        return "" if node is None else _as_typed(node).strip()

    def names(self, key: str) -> list[str]:
        """Return a field as a list, splitting a string at commas outside brackets."""
        node = self._parsed.fields.given(key)
        if node and isinstance(node.value, list):
            return [_as_typed(item) for item in node.items if item.value is not None]
        parts = re.findall(r"(?:\{[^}]*\}|\([^)]*\)|[^,])+", self.text(key))
        return [part.strip() for part in parts if part.strip()]

    def summary(self) -> str:
        """Return the description, or else the first line of prose."""
        lines = [line.strip() for line in self.body.splitlines() if re.search(r"\w", line)]
        prose = [line for line in lines if not line.startswith(("#", "<", "`", "|"))] or lines
        first = re.sub(r"[\s:]*\$ARGUMENTS", "", prose[0]).lstrip("#>*- ") if prose else ""
        return self.text("description") or first[:200]

    def is_unchanged(self) -> bool:
        same = self.fields == self._parsed.fields.value and self.body == self._parsed.body
        return same and not self.repairs

    def file(self) -> File:
        if self._original and self.is_unchanged():
            return self._original
        if self.undecodable:
            raise Undecodable(self.undecodable)
        preamble, *chunks = FIELD_START.split(self._head)
        written = {chunk.partition(":")[0]: chunk for chunk in chunks}
        head = "".join(_as_yaml(key, value, written.get(key)) for key, value in self.fields.items())
        comments = "".join(re.findall(r"^#.*\n", preamble, re.MULTILINE))
        text = f"---\n{comments}{head}---\n\n{self.body}\n" if head else f"{self.body}\n"
        return File(text.encode())


def read(folder: Folder, name: str, *, allow_undecodable: bool) -> MarkdownFile:
    try:
        text, undecodable = folder.text(name), ""
    except Undecodable as error:
        if not allow_undecodable:
            raise
        text, undecodable = decode_any(folder.read(name).data).readable, str(error)
    original = folder.read(name)
    if not text.strip():
        raise BrokenAtSource("it is empty")
    try:
        document = frontmatter.split(text, forgiving=True, salvage=True)
    except ParseError as error:
        if undecodable:
            raise Undecodable(undecodable) from None
        raise HandrailError(f"{name}:{error.line}: {error.cause}. {error.fix}") from None
    if document.ignored_because:  # what looked like frontmatter is part of the text
        document = frontmatter.Document(EMPTY, text.strip())
    repairs = []
    as_utf8 = original.data.decode(errors="surrogateescape").replace("\r\n", "\n")
    if replace_bad_bytes(as_utf8) != text:
        repairs.append("saved as UTF-8 without a byte order mark")
    if _strict_fields(text) != document.fields.value:
        repairs.append("frontmatter made valid YAML")
    fields, match = dict(document.fields.value), HEAD.match(text)
    head = match[1] if match and fields else ""
    return MarkdownFile(fields, document.body, repairs, undecodable, document, head, original)


def _strict_fields(text: str) -> object:
    with suppress(ParseError):
        return frontmatter.split(text, forgiving=False).fields.value
    return None


def _as_typed(node: Node) -> str:
    if isinstance(node.value, list):
        return "[" + ", ".join(map(_as_typed, node.items)) + "]"
    return str(node.value) if node.spelling is None else node.spelling


def _as_yaml(key: str, value: object, written: str | None) -> str:
    """Return one field as YAML: the author's own lines and comments, if they give `value`."""
    with suppress(ParseError):
        if written and parse_yaml(written).value == {key: value}:
            return written
    return yaml.safe_dump({key: value}, allow_unicode=True, sort_keys=False, width=1 << 20)
