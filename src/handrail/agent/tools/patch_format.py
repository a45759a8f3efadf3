"""The `*** Begin Patch` format: reading one, and applying its hunks to a text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, cast

from handrail.agent.tools.base import ToolError
from handrail.encoding import lines as lines_of

Operation = Literal["add", "update", "delete"]
_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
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
        if header := _HEADER.fullmatch(line):
            sections.append(Section(cast(Operation, header[1].lower()), header[2].strip()))
        elif not (_take(sections[-1], line) if sections else not line):
            raise ToolError(f"Line {number} of the patch makes no sense there: {line[:200]}")
    if not sections:
        raise ToolError("The patch names no file.")
    for hunk in (hunk for section in sections for hunk in section.hunks):
        while hunk.lines and hunk.lines[-1][0] == "":  # a blank line between sections
            hunk.lines.pop()
    return sections


def _take(section: Section, line: str) -> bool:
    hunks, updating = section.hunks, section.operation == "update"
    if updating and not hunks and line.startswith("*** Move to: "):
        section.move_to = line.removeprefix("*** Move to: ").strip()
    elif updating and hunks and line.strip() == "*** End of File":
        hunks[-1].at_end = True
    elif updating and line.startswith("@@"):
        if not hunks or hunks[-1].lines:
            hunks.append(Hunk())
        if anchor := re.sub(r"^@@( -[\d,]+ \+[\d,]+ @@.*)?", "", line).strip():
            hunks[-1].anchors.append(anchor)
    elif (
        line[:1]
        in {"update": ("", " ", "-", "+"), "add": ("", "+"), "delete": ("",)}[section.operation]
    ):
        if not hunks:
            hunks.append(Hunk())
        hunks[-1].lines.append((line[:1], line[1:]))
    else:
        return False
    return True


def apply_hunks(section: Section, text: str, newline: str) -> tuple[str, int]:
    """The new text and the fuzz. Context lines are kept as the file has them."""
    unended = bool(text) and not text.endswith(("\n", "\r"))
    old = lines_of(text + newline * unended)
    new: list[str] = []
    done = fuzz = 0
    for hunk in section.hunks:
        at, looseness = _place(hunk, old, done, section.path)
        fuzz += looseness
        new += old[done:at]
        for sign, line in hunk.lines:
            if sign != "-":
                new.append(line + newline if sign == "+" else old[at])
            at += sign != "+"
        done = at
    result = "".join(new + old[done:])
    return result.removesuffix(newline) if unended else result, fuzz


def _place(hunk: Hunk, old: list[str], start: int, path: str) -> tuple[int, int]:
    for anchor in hunk.anchors:
        found = [index for index, line in enumerate(old) if line.strip().startswith(anchor)]
        if not found:
            raise ToolError(f"Nothing was changed: {path} has no line like `{anchor}`.")
        # An anchor that is already behind us belongs to the previous hunk as well.
        start = next((index for index in found if index >= start), start)
    wanted = [line for sign, line in hunk.lines if sign != "+"]
    if not wanted:
        return min(start + 1, len(old)) if hunk.anchors and not hunk.at_end else len(old), 0
    last = len(old) - len(wanted)
    for plain, fuzz in _COMPARISONS:
        have, want = list(map(plain, old)), list(map(plain, wanted))
        for at in range(max(start, last) if hunk.at_end else start, last + 1):
            if have[at] == want[0] and have[at : at + len(want)] == want:
                return at, fuzz
    shown = "\n".join(wanted[:12])
    raise ToolError(f"Nothing was changed: {path} does not have these lines, in order:\n{shown}")
