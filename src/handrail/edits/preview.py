"""Rendering a plan as a unified diff in git's format."""

from collections.abc import Iterator
from difflib import unified_diff

from handrail.credentials.masking import mask_source
from handrail.edits.files import File
from handrail.edits.plan import Plan
from handrail.encoding import DecodedFile, decode, escape_bad_bytes, lines
from handrail.text import one_line, printable

_SETTINGS = ("hooks.json", "mcp.json", "config.toml", "settings.json")  # these may hold keys


def diff(plan: Plan) -> str:
    """Return what `apply` would do, safe to print on a terminal. Empty if nothing would change."""
    changes = plan.changes
    deleted = {change.before: change.path for change in changes if not change.after}
    added = (change for change in changes if not change.before)
    moves = {change.path: deleted.pop(change.after) for change in added if change.after in deleted}
    sources = set(moves.values())
    output: list[str] = []
    for change in changes:
        name = one_line(plan.name(change.path))
        if change.path in moves:
            old = one_line(plan.name(moves[change.path]))
            output.append(f"diff --git a/{old} b/{name}\nrename from {old}\nrename to {name}\n")
        elif change.path not in sources:
            output.append(f"diff --git a/{name} b/{name}\n")
            output += _mode_lines(change.before, change.after)
            output += _content_lines(name, change.before, change.after)
    return printable(escape_bad_bytes("".join(output)))


def _mode_lines(before: File | None, after: File | None) -> Iterator[str]:
    if before and after:
        if _mode(before) != _mode(after):
            yield f"old mode {_mode(before)}\nnew mode {_mode(after)}\n"
    elif after:
        yield f"new file mode {_mode(after)}\n"
    elif before:
        yield f"deleted file mode {_mode(before)}\n"


def _mode(file: File) -> str:
    return "120000" if file.link else f"10{file.mode:04o}"


def _content_lines(name: str, before: File | None, after: File | None) -> Iterator[str]:
    old_data, new_data = (file.data if file else b"" for file in (before, after))
    if old_data == new_data:
        return
    old_name = f"a/{name}" if before else "/dev/null"
    new_name = f"b/{name}" if after else "/dev/null"
    old, new = decode(old_data), decode(new_data)
    if not old or not new:
        yield f"Binary files {old_name} and {new_name} differ\n"
        return
    if old.raw and new.raw and _encoding(old) != _encoding(new):
        yield f"old encoding {_encoding(old)}\nnew encoding {_encoding(new)}\n"
    masked = _masked_lines(old.text) | _masked_lines(new.text) if name.endswith(_SETTINGS) else {}
    for line in unified_diff(lines(old.text), lines(new.text), old_name, new_name):
        line = line[0] + masked.get(line[1:], line[1:])
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _masked_lines(text: str) -> dict[str, str]:
    """Map each line that holds a secret to its masked form. Its label may be outside the hunk."""
    pairs = zip(lines(text), lines(mask_source(text)), strict=True)
    return {line: masked for line, masked in pairs if line != masked}


def _encoding(file: DecodedFile) -> str:
    bom = ", BOM" if file.has_bom else ""
    crlf = ", CRLF" if "\r\n" in file.raw else ""
    return file.codec + bom + crlf
