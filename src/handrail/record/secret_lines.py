"""Finds the lines of secret files in the output of a search or a diff."""

from handrail.credentials.labels import may_name_secret_file
from handrail.credentials.redaction import REDACTED
from handrail.credentials.scanning import skip
from handrail.credentials.secret_files import is_secret_file


def redact_file_lines(output: str) -> str:
    """Redact the lines that a search, a diff or `head` says are from a secret file."""
    lines = output.split("\n")
    plain = [_without_colours(line).rstrip("\r") for line in lines]
    matched = {path for line in plain if (path := _matched_file(line))}
    starts: tuple[str, ...] = ()  # how the lines of the current secret file begin
    for at, line in enumerate(plain):
        if line.startswith(("diff ", "==> ")):
            names = [word.strip('"') for word in line.split()[1:]]
            starts = ("",) if any(map(_is_secret_name, names)) else ()
        elif line and line.startswith(starts):
            lines[at] = REDACTED
        elif path := _matched_file(line) or _context_file(line, matched):
            lines[at] = line[: len(path) + 1] + REDACTED
        elif starts != ("",):  # ripgrep and the `grep` tool put the name above its lines
            following = plain[at + 1].lstrip() if at + 1 < len(plain) else ""
            number = skip(following, 0, "0123456789")
            is_heading = number and following.startswith((":", "-"), number)
            starts = ("  ", "--", *"123456789") if is_heading and _is_secret_name(line) else ()
    return "\n".join(lines)


def _is_secret_name(path: str) -> bool:
    return may_name_secret_file(path.lower()) and is_secret_file(path)


def _matched_file(line: str) -> str:
    """Return the secret file in `FILE:text`, or in `git grep`'s `REVISION:FILE:text`."""
    fields = line.split(":", 2)[:-1]
    for count, field in enumerate(fields, 1):
        path = ":".join(fields[:count])
        is_path = field[:1].strip() and ("." in field or "/" in field) and "=" not in field
        if is_path and len(line) > len(path) + 1 and _is_secret_name(field):
            return path
    return ""


def _context_file(line: str, matched: set[str]) -> str:
    """Return the file in `FILE-text`, which is how a search shows the lines around a match."""
    end = 0
    while matched and (end := line.find("-", end + 1, 1024)) > 0:
        if line[:end] in matched:
            return line[:end]
    return ""


def _without_colours(line: str) -> str:
    first, *pieces = line.split("\x1b[")
    return first + "".join(piece.lstrip("0123456789;")[1:] for piece in pieces)
