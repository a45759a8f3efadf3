"""A plan as a unified diff, in git's dialect."""

from collections.abc import Iterator
from difflib import unified_diff

from handrail.edits.files import File
from handrail.edits.plan import Plan
from handrail.encoding import DecodedFile, decode, lines
from handrail.text import one_line, printable


def diff(plan: Plan) -> str:
    """What `apply` would do, safe to print on a terminal. Empty if nothing would change."""
    changes = plan.changes
    gone = {change.before: change.path for change in changes if not change.after}
    moves = {
        change.path: gone.pop(change.after)
        for change in changes
        if not change.before and change.after in gone
    }
    sources = set(moves.values())
    output: list[str] = []
    for change in changes:
        name = one_line(plan.name(change.path))
        if change.path in moves:
            old = one_line(plan.name(moves[change.path]))
            output.append(f"diff --git a/{old} b/{name}\nrename from {old}\nrename to {name}\n")
        elif change.path not in sources:
            output.append(f"diff --git a/{name} b/{name}\n")
            output += _modes(change.before, change.after)
            output += _content(name, change.before, change.after)
    return printable("".join(output))


def _modes(before: File | None, after: File | None) -> Iterator[str]:
    if before and after:
        if _mode(before) != _mode(after):
            yield f"old mode {_mode(before)}\nnew mode {_mode(after)}\n"
    elif after:
        yield f"new file mode {_mode(after)}\n"
    elif before:
        yield f"deleted file mode {_mode(before)}\n"


def _mode(file: File) -> str:
    return "120000" if file.link else f"10{file.mode:04o}"


def _content(name: str, before: File | None, after: File | None) -> Iterator[str]:
    old_data, new_data = (file.data if file else b"" for file in (before, after))
    if old_data == new_data:
        return
    old_name, new_name = (
        f"a/{name}" if before else "/dev/null",
        f"b/{name}" if after else "/dev/null",
    )
    old, new = decode(old_data), decode(new_data)
    if not old or not new:
        yield f"Binary files {old_name} and {new_name} differ\n"
        return
    if old.raw and new.raw and _form(old) != _form(new):
        yield f"old encoding {_form(old)}\nnew encoding {_form(new)}\n"
    for line in unified_diff(lines(old.text), lines(new.text), old_name, new_name):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _form(saved: DecodedFile) -> str:
    return (
        saved.codec + (", BOM" if saved.has_bom else "") + (", CRLF" if "\r\n" in saved.raw else "")
    )
