"""Renumber the arguments in a Claude Code skill or command: it counts from 0, and we from 1."""

import re

from handrail.formats.markdown import code_spans, prose
from handrail.ship.bundle import Item
from handrail.ship.markdown import MarkdownFile

# An awk program and an escaped dollar come first, to be skipped. `$1.50` and `$100` are prices.
_PLACEHOLDER = re.compile(
    r"'[^'\n]*\{[^'\n]*\}'|\\\$|\$ARGUMENTS\[(?P<index>\d)\]|\$(?P<digit>\d)(?![.,]?\d)"
    r"|\$(?P<name>[A-Za-z_]\w*)"
)


def renumber_arguments(document: MarkdownFile, item: Item) -> None:
    """Write `$0`, `$ARGUMENTS[0]` and the first of `arguments` as `$1`, and so on.

    A `$N` may also be a price or shell code, so it must follow on from a lower one, and in a code
    block it counts only if the file declares its arguments.
    """
    body, names = document.body, " ".join(document.names("arguments")).split()
    if not (names or re.search(r"\$(?:\d|ARGUMENTS\[)", body)):
        return
    text, spans = prose(body), [range(*span) for span in code_spans(body)]
    is_declared = bool(names or document.text("argument-hint"))
    takes_any = is_declared or item.kind == "command" or re.search(r"\$0(?![.,]?\d)|\$ARG", text)
    used, left = {0}, {}

    def position(found: re.Match[str]) -> int | None:
        if found["name"] in names:
            return names.index(found["name"])
        in_block = text[found.start()] == " " and not any(found.start() in span for span in spans)
        if found["digit"] and not (takes_any and (is_declared or not in_block)):
            return None
        return int(found["index"] or found["digit"]) if found["index"] or found["digit"] else None

    def renumber(found: re.Match[str]) -> str:
        number = position(found)
        is_price = found["digit"] and int(found["digit"]) - 1 not in used and number != 0
        if number is not None and number < 9 and not is_price:
            return f"${number + 1}"
        if found["digit"] or number is not None:
            left[found[0]] = None
        return found[0]

    used |= {position(found) or 0 for found in _PLACEHOLDER.finditer(body)}
    document.body = _PLACEHOLDER.sub(renumber, body)
    if document.body != body:
        item.note("its arguments are renumbered, as Claude Code counts them from 0")
        document.fields.pop("arguments", None)
        document.fields.setdefault("argument-hint", " ".join(names) or "arguments")
    item.note_unread(left, "does not take for an argument:")
