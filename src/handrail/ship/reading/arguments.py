"""Renumber the arguments in a Claude Code skill or command: it counts from 0, and we from 1."""

import re

from handrail.formats.markdown import code_spans, prose
from handrail.ship.bundle import Item
from handrail.ship.markdown import MarkdownFile

# An awk program and an escaped dollar come first, to be skipped. `$1.50` and `$100` are prices.
_PLACEHOLDER = re.compile(
    r"'[^'\n]*\{[^'\n]*\}'|\\\$|\$ARGUMENTS\[(?P<index>\d\d?)\]|\$(?P<digit>\d)(?![.,]?\d)"
    r"|\$(?P<name>[A-Za-z_]\w*)"
)
_HINTED = re.compile(r"<[^<>]*>|\[[^][,]*\]|[^][\s,]+")  # one argument of a hint


def renumber_arguments(document: MarkdownFile, item: Item) -> None:
    """Write `$0`, `$ARGUMENTS[0]` and the first of `arguments` as `$1`, and so on."""
    body, names = document.body, " ".join(document.names("arguments")).split()
    if not (names or re.search(r"\$(?:\d|ARGUMENTS\[)", body)):
        return
    digits = _positional_digits(document, item)
    left: dict[str, None] = {}

    def renumber(found: re.Match[str]) -> str:
        if found["name"] in names:
            return f"${names.index(found['name']) + 1}"
        if found["index"] or found.start() in digits:
            return f"${int(found['index'] or found['digit']) + 1}"
        if found["digit"]:
            left[found[0]] = None
        return found[0]

    document.body = _PLACEHOLDER.sub(renumber, body)
    if document.body != body:
        item.note("its arguments are renumbered, as Claude Code counts them from 0")
        document.fields.pop("arguments", None)
        document.fields.setdefault("argument-hint", " ".join(names) or "arguments")
    item.note_unread(left, "not renumbered, being code, prices or already counted from 1:")


def _positional_digits(document: MarkdownFile, item: Item) -> set[int]:
    """Return the offset of each `$N` that is an argument counted from 0, and no code or price."""
    body, text = document.body, prose(document.body)
    hinted = len(_HINTED.findall(document.text("argument-hint") or document.text("arguments")))
    found = {
        each.start(): int(each["digit"]) for each in _PLACEHOLDER.finditer(body) if each["digit"]
    }
    if not hinted:  # then a code block is only code, and in a skill so is a code span
        spans = [range(*span) for span in code_spans(body)] if item.kind == "command" else []
        found = {
            at: n for at, n in found.items() if text[at] == "$" or any(at in span for span in spans)
        }
    used = set(found.values())
    is_indexed = "$ARGUMENTS[" in body
    if not (
        hinted or item.kind == "command" or is_indexed or (0 in used and "$ARGUMENTS" not in body)
    ):
        return set()
    if hinted and not is_indexed and 0 not in used and max(used, default=0) == hinted:
        return set()  # `$1` for its only argument, as Claude Code once counted
    return {at for at, n in found.items() if n <= max(hinted - 1, 2) or n - 1 in used}
