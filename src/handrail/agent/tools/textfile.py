"""Text files as the file tools show and edit them: undecodable bytes appear as escapes."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from handrail.agent.events import Diff
from handrail.agent.tools.base import ToolError
from handrail.diff import unified
from handrail.encoding import DecodedFile, EncodingError, decode, escape_bad_bytes, with_newline

_BAD_BYTE = re.compile("[\udc80-\udcff]")  # as `decode` keeps one


@dataclass(frozen=True)
class TextFile:
    path: Path
    data: bytes
    decoded: DecodedFile

    @classmethod
    def decode(cls, path: Path, data: bytes | None, encoding: str | None) -> Self:
        """Decode `data`. None stands for a new file, which gets a BOM if its encoding has one."""
        try:
            empty = "".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ToolError(
                f"{encoding!r} is not a known text encoding. Use a name such as utf-8 or cp1252."
            ) from None
        data = empty if data is None else data
        try:
            decoded = decode(data, encoding)
        except UnicodeError:
            raise ToolError(f"{path} cannot be read as {encoding}.") from None
        if decoded is None:
            raise ToolError(f"{path} is a binary file{f', or not {encoding}' if encoding else ''}.")
        return cls(path, data, decoded)

    @property
    def text(self) -> str:
        """The text to edit. It may hold lone surrogates, so only `shown` may leave the tool."""
        return self.decoded.raw

    @cached_property
    def shown(self) -> str:
        return escape_bad_bytes(self.text)

    @property
    def note(self) -> str:
        """What the model must know if some bytes could not be decoded."""
        invalid = f"{self.path} is not valid {self.decoded.codec.upper()}"
        if self.shown != self.text:
            return (
                f"[{invalid}. Undecodable bytes are shown as escapes such as \\xe9, and edits keep "
                "them. To read it in another encoding or to add non-ASCII text, pass `encoding`.]"
            )
        if self.decoded.bad_line and self.decoded.codec.startswith(("utf-16", "utf-32")):
            return f"[{invalid}. Undecodable bytes are shown as \ufffd, and it cannot be edited.]"
        return ""

    def unescape(self, given: str) -> str:
        """Turn the escapes that the model was shown for this file back into its bytes."""
        for byte in self._bad_bytes:
            escape = escape_bad_bytes(byte)
            if escape in given and escape in self.text:
                raise ToolError(
                    f"Nothing was changed: {self.path} has {escape} both as text and as an "
                    "undecodable byte. Pass an `encoding` that tells them apart, such as latin-1."
                )
            given = given.replace(escape, byte)
        return given

    def with_text(self, text: str) -> Self:
        """Return the file as it would be saved with `text`, or raise if that would damage it."""
        decoded = self.decoded
        try:
            data = decoded.encode_raw(text)
            if decoded.encode_raw(self.text) != self.data:  # cp932 has two codes for some signs
                raise EncodingError(f"saving it as {decoded.codec} would alter other bytes")
        except EncodingError as error:
            unnamed = decoded.codec == "utf-8" and not decoded.explicit
            advice = " Pass `encoding`, such as utf-8 or cp1252." if unnamed else ""
            raise ToolError(f"Nothing was changed in {self.path}: {error}.{advice}") from None
        return replace(self, data=data, decoded=replace(decoded, raw=text))

    @cached_property
    def _bad_bytes(self) -> set[str]:
        return set(_BAD_BYTE.findall(self.text))


def diff(path: str, old: str | None, new: str | None, moved_to: str | None = None) -> Diff:
    """Return the change, ignoring line endings. None stands for a file that does not exist."""
    source = "/dev/null" if old is None else path
    target = "/dev/null" if new is None else moved_to or path
    before, after = (
        with_newline(text, "\n").removesuffix("\n") + "\n" if text else "" for text in (old, new)
    )
    text = unified(before, after, source, target).removesuffix("\n")
    return Diff(path=moved_to or path, text=text or f"--- {source}\n+++ {target}")
