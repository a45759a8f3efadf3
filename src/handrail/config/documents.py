"""Reading a file as text, Markdown or JSON, the way that the runtime would."""

import os

from handrail.config.context import Report
from handrail.formats.frontmatter import Document
from handrail.formats.json_nodes import parse_json
from handrail.formats.nodes import EMPTY, Node, ParseError
from handrail.text import GUESSED

_BOM = "\ufeff"
_SAVE_PLAIN = "Save the file as UTF-8 without a byte-order mark."
# OpenHands passes frontmatter to a constructor as keyword arguments, and these are its own.
_RESERVED_KEYS = ("content", "handler", "self")


def read_text(report: Report) -> str | None:
    """None if the file is rejected."""
    try:
        text, encoding, line = report.loading.reader.source(report.origin.path)
    except ParseError as error:
        report.reject_for(error)
        return None
    if report.runtime.forgiving or encoding == "utf-8":
        if encoding == GUESSED:
            message = "The file is not UTF-8, so it is read as Windows-1252, which is a guess."
            report.note("file-encoding-guessed", line, message, "Save it as UTF-8.")
        return text
    if encoding == "utf-8-sig":
        return _BOM + text
    found = "not UTF-8" if encoding == GUESSED else f"{encoding[:6].upper()}, not UTF-8"
    report.reject("file-encoding", line, f"The file is {found}", _SAVE_PLAIN, crash=True)
    return None


def read_markdown(report: Report) -> Document | None:
    """None if the file is rejected."""
    if (text := read_text(report)) is None:
        return None
    if text.startswith(_BOM) and text[1:].lstrip().startswith("---"):
        message = "A byte-order mark hides the frontmatter, so it is ignored and becomes body text."
        report.note("frontmatter-bom", 1, message, _SAVE_PLAIN)
    try:
        document = report.loading.reader.document(text, forgiving=report.runtime.forgiving)
    except ParseError as error:
        report.reject_for(error)
        return None
    if why := document.ignored_because:
        report.note(why.code, why.line, f"{why.cause}, so no field is read.", why.fix)
    _note_repeats(document.fields, report, "frontmatter-repeated-key")
    if not report.runtime.forgiving:
        _check_keys(document.fields, report)
    return document


def read_json(report: Report, *, allow_bom: bool = False) -> Node | None:
    """None if the file is not JSON at all. Check `report.rejection` before using the result."""
    if (text := read_text(report)) is None:
        return None
    if text.startswith(_BOM) and not allow_bom:
        report.reject("json-bom", 1, "The file starts with a byte-order mark", _SAVE_PLAIN)
    try:
        root = parse_json(text.removeprefix(_BOM))
    except ParseError as error:
        report.reject_for(error)
        return None
    pending = [root]
    while pending:
        node = pending.pop()
        _note_repeats(node, report, "json-repeated-key")
        pending += node.items
    return root


def read_bookkeeping(report: Report) -> Node:
    """A JSON object that OpenHands wrote for itself; empty if it is missing or damaged."""
    root = read_json(report) if os.path.isfile(report.origin.path) else None
    return root if root and isinstance(root.value, dict) and not report.rejection else EMPTY


def _note_repeats(node: Node, report: Report, code: str) -> None:
    for key, line in node.repeated:
        message = f"`{key}` comes again on line {node.children[key].line}, so this one is lost."
        report.note(code, line, message, "Merge the two.")


def _check_keys(fields: Node, report: Report) -> None:
    for key, node in fields.children.items():
        if not isinstance(key, str):
            cause = f"YAML reads this key as {Node(key, node.line).kind}, not as a string"
            report.reject("frontmatter-key", node.line, cause, "Quote the key.", crash=True)
        elif key in _RESERVED_KEYS:
            cause = f"OpenHands cannot take `{key}` as a frontmatter key"
            report.reject("frontmatter-key", node.line, cause, "Rename the key.", crash=True)
