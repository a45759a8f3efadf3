"""Decoding a file's bytes as text, and encoding edited text the way that the file was saved.

A file is UTF-8 unless a byte-order mark or its zero bytes show it to be UTF-16 or UTF-32. Legacy
encodings are never guessed: one stray byte would turn a whole UTF-8 file into mojibake.
"""

import codecs
import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from handrail.errors import HandrailError

BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_BAD_BYTE = re.compile("[\udc80-\udcff]")  # how `surrogateescape` keeps an undecodable byte
_NOT_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")
_WIDE = ("utf-16", "utf-32")


class EncodingError(HandrailError):
    """Saving this text would damage the file. The message is a clause that says why."""


@dataclass(frozen=True, slots=True)
class DecodedFile:
    """A file's text, and what it takes to save it back byte for byte."""

    raw: str  # with the file's own line endings, and undecodable bytes as lone surrogates
    codec: str = "utf-8"
    has_bom: bool = False
    # For each line that has any, the first byte that could not be decoded.
    bad_bytes: Mapping[int, int] = field(default_factory=dict, hash=False)
    explicit: bool = False  # the caller named the codec

    @property
    def bad_line(self) -> int | None:
        """The first line with bytes that could not be decoded."""
        return next(iter(self.bad_bytes), None)

    @property
    def looks_binary(self) -> bool:
        """Whether it holds a NUL, or is broken UTF-16 or UTF-32 without a BOM."""
        unmarked = self.codec.startswith(_WIDE) and not self.has_bom
        return "\0" in self.raw or (unmarked and bool(self.bad_bytes))

    @property
    def text(self) -> str:
        """The text for editing: `\\n` line endings, and undecodable bytes kept."""
        return with_newline(self.raw, "\n")

    @property
    def readable(self) -> str:
        """The text for reading: `\\n` line endings, and U+FFFD for each undecodable byte."""
        return replace_bad_bytes(self.text) if self.bad_bytes else self.text

    @property
    def newline(self) -> str:
        """The line ending that the file uses most."""
        crlf = self.raw.count("\r\n")
        lf, cr = self.raw.count("\n") - crlf, self.raw.count("\r") - crlf
        counts = {"\n": lf, "\r\n": crlf, "\r": cr}
        return max(counts, key=counts.__getitem__)

    def describe_bad_byte(self, line: int) -> str:
        """Return a clause such as "byte 0xE9 is not valid UTF-8" for a line in `bad_bytes`."""
        return f"byte 0x{self.bad_bytes[line]:02X} is not valid {self.codec.upper()}"

    def encode(self, text: str) -> bytes:
        """Encode `text` with this file's encoding, BOM and line endings."""
        return self.encode_raw(self._with_own_line_endings(with_newline(text, "\n")))

    def encode_raw(self, raw: str) -> bytes:
        """Encode `raw` with this file's encoding and BOM, or raise `EncodingError`."""
        if self.bad_line and self.codec.startswith(_WIDE):
            raise EncodingError(f"line {self.bad_line} is not valid {self.codec.upper()}")
        if self.bad_line and not self.explicit:
            added = Counter(_NOT_ASCII.findall(raw)) - Counter(_NOT_ASCII.findall(self.raw))
            if added:
                unknown = f"it is unknown in which encoding to save {min(added)!r}"
                raise EncodingError(f"line {self.bad_line} is not valid UTF-8, so {unknown}")
        try:
            return (BOM + raw if self.has_bom else raw).encode(self.codec, "surrogateescape")
        except UnicodeEncodeError as error:
            raise EncodingError(f"{self.codec} has no {error.object[error.start]!r}") from None

    def _with_own_line_endings(self, text: str) -> str:
        """Restore the file's line endings. Where it mixes them, unchanged lines keep their own."""
        from difflib import SequenceMatcher  # slow to import, and most callers only read

        newline = self.newline
        if with_newline(self.raw, newline) == self.raw:
            return text.replace("\n", newline)
        old, new = lines(self.raw), lines(text)
        result = [line.replace("\n", newline) for line in new]
        for at, to, size in SequenceMatcher(None, lines(self.text), new).get_matching_blocks():
            result[to : to + size] = old[at : at + size]
        return "".join(result)


def decode(data: bytes, encoding: str | None = None) -> DecodedFile | None:
    """Decode a file's bytes; None if they are binary. An unknown `encoding` is a `LookupError`."""
    file = decode_any(data, encoding)
    return None if file.looks_binary else file


def decode_any(data: bytes, encoding: str | None = None) -> DecodedFile:
    """Decode a file's bytes as `decode` does, even if they look binary."""
    codec = _exact_codec(encoding or json.detect_encoding(data), data)
    raw = data.decode(codec, "replace" if codec.startswith(_WIDE) else "surrogateescape")
    bad_bytes = {} if raw.isascii() else _locate_bad_bytes(raw, data, codec)
    has_bom = raw.startswith(BOM)
    return DecodedFile(raw.removeprefix(BOM), codec, has_bom, bad_bytes, explicit=bool(encoding))


def replace_bad_bytes(text: str) -> str:
    return _BAD_BYTE.sub("\ufffd", text)


def escape_bad_bytes(text: str) -> str:
    """Spell out each undecodable byte, as in `caf\\xe9`."""
    return _BAD_BYTE.sub(lambda bad: f"\\x{ord(bad[0]) & 0xFF:02x}", text)


def lines(text: str) -> list[str]:
    """Split into lines with their endings. Unlike `splitlines`, a form feed ends no line."""
    return _LINE.findall(text)


def with_newline(text: str, newline: str) -> str:
    """Replace every line ending with `newline`."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\n", newline)


def _locate_bad_bytes(raw: str, data: bytes, codec: str) -> dict[int, int]:
    # `surrogateescape` cannot hold every byte of UTF-16, so there U+FFFD marks the place.
    if codec.startswith(_WIDE) and raw.encode(codec) != data:
        before = raw.partition("\ufffd")[0]
        return {len(lines(before + "?")): data[len(before.encode(codec))]}
    if not _BAD_BYTE.search(raw):
        return {}
    found = enumerate(map(_BAD_BYTE.search, lines(raw)), 1)
    return {number: ord(bad[0]) & 0xFF for number, bad in found if bad}


def _exact_codec(name: str, data: bytes) -> str:
    """Return the codec that neither adds nor drops a BOM, and so gives the same bytes back."""
    name = codecs.lookup(name).name.removesuffix("-sig")
    if name in _WIDE:
        return f"{name}-be" if data.startswith((b"\xfe", b"\0")) else f"{name}-le"
    return name
