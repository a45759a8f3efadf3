"""Collecting a command's output: cleaned and clipped for the model, and saved whole on disk."""

import codecs
import re
import time
from collections.abc import Collection
from pathlib import Path

from handrail.agent.workspace import Workspace
from handrail.credentials.key_redaction import redact_keys
from handrail.text import MAX_RESULT_CHARACTERS

MAX_SAVED = 1024**3  # characters; an endless command must not fill the disk
_HALF = MAX_RESULT_CHARACTERS // 2
_BATCH = 256 * 1024
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
COLUMNS = 200
_FULL_LINE = re.compile(rf"(?m)^.{{{COLUMNS - 1},{COLUMNS}}}$")
# As in pytest: a gap before the progress, and a rule on each side of a heading.
_PADDING = re.compile(r" +(?= \[[ \d/%]+\]$)|(?<=^[-=_!]{3})[-=_!]+|(?<=[-=_!]{3})[-=_!]+$| +$")


class Capture:
    """Holds a bounded amount in memory, however much a command prints."""

    def __init__(self, workspace: Workspace, keys: Collection[str]) -> None:
        self.last_output_time = time.monotonic()
        self._workspace = workspace
        self._keys = keys
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unread: str
        self._reset()

    def add(self, data: bytes) -> None:
        self.last_output_time = time.monotonic()
        self._unread += self._decoder.decode(data)
        if len(self._unread) > _BATCH:
            # Whole lines, so that neither an escape sequence nor a key is cut in two.
            end = self._unread.rfind("\n") + 1 or len(self._unread)
            lines, self._unread = self._unread[:end], self._unread[end:]
            self._keep(lines)

    def last_line(self) -> str:
        recent = _as_displayed((self._text + self._unread)[-4096:])
        return redact_keys(recent.rstrip().rpartition("\n")[2], self._keys)[:200]

    def take(self) -> str:
        """Return all that was printed since the last call."""
        self._keep(self._unread)
        text = self._text
        if self._length > MAX_RESULT_CHARACTERS:
            where = self._problem or f"The whole output is in {self._file}"
            gap = f"[… {self._length - 2 * _HALF:,} characters left out. {where} …]"
            text = f"{text[:_HALF]}\n{gap}\n{text[-_HALF:]}"
        self._reset()
        return text.rstrip("\n")

    def _reset(self) -> None:
        self._unread = self._text = self._problem = ""
        self._length = 0
        self._file: Path | None = None

    def _keep(self, raw: str) -> None:
        text = redact_keys(_as_displayed(raw), self._keys)
        self._length += len(text)
        self._text += text
        if self._length > MAX_RESULT_CHARACTERS:
            self._save(text if self._file else self._text)
            self._text = self._text[:_HALF] + self._text[-_HALF:]

    def _save(self, text: str) -> None:
        if self._problem:
            return
        if self._length > MAX_SAVED:
            self._problem = f"The first GiB is in {self._file}"
            return
        try:
            self._file = self._workspace.save_output(text, self._file)
        except OSError as error:
            self._problem = f"It could not be saved: {error.strerror}"


def _as_displayed(text: str) -> str:
    """Drop colours and padding, and keep only the last state of a redrawn line."""
    text = _ESCAPE.sub("", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return _FULL_LINE.sub(lambda line: _PADDING.sub("", line[0]), text)
