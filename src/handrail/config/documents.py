"""Reading a file as text, Markdown or JSON, the way that the runtime would."""

import os

from handrail.config.context import Report
from handrail.encoding import BOM
from handrail.formats.frontmatter import Document
from handrail.formats.json_nodes import parse_json
from handrail.formats.nodes import EMPTY, Node, ParseError
from handrail.text import count

_SAVE_PLAIN = "Save the file as UTF-8 without a byte-order mark."
# OpenHands passes frontmatter to a constructor as keyword arguments, and these are its own.
_RESERVED_KEYS = ("content", "handler", "self")


def read_text(report: Report) -> str | None:
    """Return the file's text as the runtime decodes it, or None if it is rejected."""
    if not report.context.may_follow(report.origin.path):
        return None
    try:
        text, file = report.context.reader.source(report.origin.path)
    except ParseError as error:
        report.reject_for(error)
        return None
    if report.runtime.forgiving:
        if line := file.bad_line:
            message = f"The {file.describe_bad_byte(line)}, so it is read as U+FFFD."
            if others := len(file.bad_bytes) - 1:
                message += f" There are such bytes on {count(others, 'more line')}."
            fix = "Retype the character, or convert the file to UTF-8."
            report.note("file-encoding-guessed", line, message, fix)
        return text
    if file.codec != "utf-8":
        cause = f"The file is {file.codec[:6].upper()}, not UTF-8"
        report.reject("file-encoding", 1, cause, _SAVE_PLAIN, crash=True)
    elif line := file.bad_line:
        report.reject("file-encoding", line, "The file is not UTF-8", _SAVE_PLAIN, crash=True)
    else:
        return BOM + text if file.has_bom else text
    return None


def read_markdown(report: Report) -> Document | None:
    """Return the file's frontmatter and body, or None if they cannot be parsed."""
    if (text := read_text(report)) is None:
        return None
    if text.startswith(BOM) and text[1:].lstrip().startswith("---"):
        message = "A byte-order mark hides the frontmatter, so it is ignored and becomes body text."
        report.note("frontmatter-bom", 1, message, _SAVE_PLAIN)
    try:
        document = report.context.reader.document(text, forgiving=report.runtime.forgiving)
    except ParseError as error:
        report.reject_for(error)
        return None
    if reason := document.ignored_because:
        report.note(reason.code, reason.line, f"{reason.cause}, so no field is read.", reason.fix)
    _note_repeats(document.fields, report, "frontmatter-repeated-key")
    if not report.runtime.forgiving:
        _check_keys(document.fields, report)
    return document


def read_json(report: Report, *, allow_bom: bool = False) -> Node | None:
    """Parse the file, or return None. It may parse and be rejected: check `report.rejection`."""
    if (text := read_text(report)) is None:
        return None
    if text.startswith(BOM) and not allow_bom:
        report.reject("json-bom", 1, "The file starts with a byte-order mark", _SAVE_PLAIN)
    try:
        root = parse_json(text.removeprefix(BOM))
    except ParseError as error:
        report.reject_for(error)
        return None
    pending = [root]
    while pending:
        node = pending.pop()
        _note_repeats(node, report, "json-repeated-key")
        pending += node.items
    return root


def read_state_file(report: Report) -> Node:
    """Return a JSON object that OpenHands wrote for itself; empty if missing or damaged."""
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
