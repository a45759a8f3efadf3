"""Editing text without changing how it was saved."""

import codecs
import re
from dataclasses import dataclass
from difflib import SequenceMatcher

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True, slots=True)
class DecodedFile:
    """A text file as it is on disk."""

    raw: str  # with its own line ends
    codec: str
    mark: bytes

    @property
    def text(self) -> str:
        return _LINE_END.sub("\n", self.raw)

    def encode(self, text: str) -> bytes:
        """The bytes of this file, had its author typed `text` instead."""
        raw = self._with_own_line_ends(_LINE_END.sub("\n", text))
        try:
            return self.mark + raw.encode(self.codec, _errors(self.codec))
        except UnicodeEncodeError:
            return raw.encode(errors="surrogateescape")  # an 8-bit code page cannot hold the text

    def _with_own_line_ends(self, text: str) -> str:
        ends = _LINE_END.findall(self.raw) or ["\n"]
        usual = max(dict.fromkeys(ends), key=ends.count)
        if len(set(ends)) == 1:
            return text.replace("\n", usual)
        old, new = lines(self.raw), lines(text)
        result = [line.replace("\n", usual) for line in new]
        for at, to, size in SequenceMatcher(None, lines(self.text), new).get_matching_blocks():
            result[to : to + size] = old[at : at + size]
        return "".join(result)


def lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `splitlines`, a form feed or U+2028 ends no line."""
    return _LINE.findall(text)


def decode(data: bytes) -> DecodedFile | None:
    """Read text in whatever form it was saved, such that it can be saved back. None if binary."""
    mark, codec = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", ""))
    codec = codec or _unmarked_codec(data)
    try:
        raw = data[len(mark) :].decode(codec, _errors(codec))
    except UnicodeDecodeError:
        return None
    return None if "\0" in raw else DecodedFile(raw, codec, mark)


def _unmarked_codec(data: bytes) -> str:
    if b"\0" in data[:2]:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        data.decode()
    except UnicodeDecodeError:
        return "cp1252"  # if the guess is wrong, the old bytes still go back as they came
    return "utf-8"


def _errors(codec: str) -> str:
    return "surrogateescape" if codec in ("utf-8", "cp1252") else "strict"
