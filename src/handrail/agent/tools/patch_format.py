"""The `*** Begin Patch` format: parsing a patch, and applying its hunks to a text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from handrail.agent.tools.base import ToolError
from handrail.encoding import escape_bad_bytes
from handrail.encoding import lines as lines_of
from handrail.toolcalls import patch_header

Operation = Literal["add", "update", "delete"]
_OPERATIONS: dict[str, Operation] = {"create": "add", "modify": "update", "delete": "delete"}
_SIGNS = {"update": ("", " ", "-", "+"), "add": ("", "+"), "delete": ("",)}
# How lines are compared, the strictest first, each with the fuzz that it counts as.
_COMPARISONS: tuple[tuple[Callable[[str], str], int], ...] = (
    (lambda line: line.rstrip("\r\n"), 0),
    (str.rstrip, 1),
    (str.strip, 100),
)


@dataclass(slots=True)
class Hunk:
    anchors: list[str] = field(default_factory=list)  # lines somewhere above it, in order
    lines: list[tuple[str, str]] = field(default_factory=list)  # sign and text
    at_end: bool = False


@dataclass(slots=True)
class Section:
    operation: Operation
    path: str
    move_to: str | None = None
    hunks: list[Hunk] = field(default_factory=list)


def parse(patch: str) -> list[Section]:
    lines = patch.strip().replace("\r\n", "\n").split("\n")
    if lines[0].strip() != "*** Begin Patch" or lines[-1].strip() != "*** End Patch":
        raise ToolError("A patch starts with `*** Begin Patch` and ends with `*** End Patch`.")
    sections: list[Section] = []
    for number, line in enumerate(lines[1:-1], 2):
        if (header := patch_header(line)) and header[0] != "move":
            sections.append(Section(_OPERATIONS[header[0]], header[1]))
            continue
        accepted = _add_line(sections[-1], line) if sections else not line
        if not accepted:
            raise ToolError(f"Line {number} of the patch makes no sense there: {line[:200]}")
    if not sections:
        raise ToolError("The patch names no file.")
    for hunk in (hunk for section in sections for hunk in section.hunks):
        while hunk.lines and hunk.lines[-1][0] == "":  # a blank line between sections
            hunk.lines.pop()
    return sections


def _add_line(section: Section, line: str) -> bool:
    """Add a line of the patch to `section`, or return False if it cannot be there."""
    hunks, updating = section.hunks, section.operation == "update"
    if updating and not hunks and (move := patch_header(line)):
        section.move_to = move[1]
    elif updating and hunks and line.strip() == "*** End of File":
        hunks[-1].at_end = True
    elif updating and line.startswith("@@"):
        if not hunks or hunks[-1].lines:
            hunks.append(Hunk())
        if anchor := re.sub(r"^@@( -[\d,]+ \+[\d,]+ @@.*)?", "", line).strip():
            hunks[-1].anchors.append(anchor)
    elif line[:1] in _SIGNS[section.operation]:
        if not hunks:
            hunks.append(Hunk())
        hunks[-1].lines.append((line[:1], line[1:]))
    else:
        return False
    return True


def apply_hunks(section: Section, text: str, newline: str) -> tuple[str, int]:
    """Return the new text and the total fuzz. Context lines stay as the file has them."""
    unterminated = bool(text) and not text.endswith(("\n", "\r"))
    old = lines_of(text + newline if unterminated else text)
    new: list[str] = []
    done = fuzz = 0
    for hunk in section.hunks:
        at, hunk_fuzz = _locate(hunk, old, done, section.path)
        fuzz += hunk_fuzz
        new += old[done:at]
        for sign, line in hunk.lines:
            if sign == "+":
                new.append(line + newline)
                continue
            if sign != "-":
                new.append(old[at])
            at += 1
        done = at
    result = "".join(new + old[done:])
    return result.removesuffix(newline) if unterminated else result, fuzz


def _locate(hunk: Hunk, old: list[str], start: int, path: str) -> tuple[int, int]:
    """Return the index in `old` where the hunk applies, from `start` on, and its fuzz."""
    for anchor in hunk.anchors:
        found = [index for index, line in enumerate(old) if line.strip().startswith(anchor)]
        if not found:
            shown = escape_bad_bytes(anchor)
            raise ToolError(f"Nothing was changed: {path} has no line like `{shown}`.")
        # An anchor that is already behind us belongs to the previous hunk as well.
        start = next((index for index in found if index >= start), start)
    wanted = [line for sign, line in hunk.lines if sign != "+"]
    if not wanted:
        return min(start + 1, len(old)) if hunk.anchors and not hunk.at_end else len(old), 0
    last = len(old) - len(wanted)
    for normalize, fuzz in _COMPARISONS:
        have, want = list(map(normalize, old)), list(map(normalize, wanted))
        for at in range(max(start, last) if hunk.at_end else start, last + 1):
            if have[at] == want[0] and have[at : at + len(want)] == want:
                return at, fuzz
    shown = escape_bad_bytes("\n".join(wanted[:12]))
    raise ToolError(f"Nothing was changed: {path} does not have these lines, in order:\n{shown}")
