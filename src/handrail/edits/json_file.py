"""Editing JSON in place: whatever keeps its value keeps its exact text."""

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from handrail.edits.plan import Plan
from handrail.encoding import replace_bad_bytes
from handrail.errors import HandrailError
from handrail.formats.json_nodes import RepeatedKeyError, loads_unique, parse_json
from handrail.formats.nodes import ParseError

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n]*")
_INDENT = re.compile(r"\n([ \t]+)\S")


def read_json(plan: Plan, path: str | Path) -> Any:
    """Return the file's value, to change and pass to `write_json`. None if missing or blank."""
    return parse_editable_json(plan.read_text(path) or "", plan.name(plan.root / path))


def parse_editable_json(text: str, name: str) -> Any:
    """Parse JSON that is to be edited, or raise if writing it back would lose something."""
    if not text.strip():
        return None
    try:
        value = loads_unique(text)
        # An undecodable byte can be written back, but not an escape such as `\ud800`.
        json.dumps(json.loads(replace_bad_bytes(text)), ensure_ascii=False).encode()
    except RepeatedKeyError as key:
        raise HandrailError(f'{name} repeats the key "{key}"; merge the two first') from None
    except UnicodeEncodeError:
        raise HandrailError(f"{name} holds half of a surrogate pair, which is not text") from None
    except json.JSONDecodeError as error:
        line, cause = error.lineno, error.msg
        try:
            parse_json(text)  # it tells a comment or a trailing comma from other faults
        except ParseError as fault:
            if error.msg not in fault.cause:
                line, cause = fault.line, f"{fault.cause}. {fault.fix}"
        raise HandrailError(f"{name}:{line} is not valid JSON: {cause}") from None
    except (RecursionError, ValueError):
        raise HandrailError(f"{name} holds a number or nesting too large to read") from None
    return value


def write_json(plan: Plan, path: str | Path, value: Any, *, mode: int | None = None) -> None:
    plan.write_text(path, edit_json(plan.read_text(path) or "", value), mode=mode)


def edit_json(text: str, value: Any) -> str:
    """Return `text` changed as little as possible to hold `value`; new text if it is not JSON."""
    found = _INDENT.search(text)
    indent = found[1] if found else "  "
    try:
        json.loads(text)
    except ValueError:
        return _dump(value, indent, "\n") + "\n"
    start, end = _skip_space(text, 0), len(text.rstrip())
    return text[:start] + _edit(text, start, value, indent, "\n") + text[end:]


@dataclass(frozen=True, slots=True)
class _Member:
    """One element of an array or pair of an object."""

    lead: str  # the space before it
    identity: str  # its key, or an element's whole value, as JSON
    key: str  # as written, and empty in an array
    colon: str
    start: int  # of its value
    trail: str  # the space before the next comma or the closing bracket


def _edit(text: str, start: int, new: Any, indent: str, lead: str) -> str:
    """Return the text of the value at `start`, edited to hold `new`."""
    old, end = _DECODER.raw_decode(text, start)
    if json.dumps(old) == json.dumps(new):  # `==` would take 1 for true
        return text[start:end]
    if not (old and new and isinstance(old, dict | list) and type(old) is type(new)):
        return _dump(new, indent, lead)

    members = _members(text, start)
    values = list(new.values() if isinstance(new, dict) else new)
    identities = [json.dumps(item, ensure_ascii=False) for item in new]
    matches = _align([member.identity for member in members], identities)
    last = members[-1]
    pieces = []
    for index, (identity, value) in enumerate(zip(identities, values, strict=True)):
        member = matches.get(index)
        template = last if member is None else members[member]
        space = members[min(index, len(members) - 1)].lead
        key = template.key if template.identity == identity or not template.key else identity
        if member is None:
            body = _dump(value, indent, space)
        else:
            body = _edit(text, template.start, value, indent, space)
        trail = "" if template is last else template.trail
        if index == len(values) - 1:
            trail = last.trail
        pieces.append(space + key + template.colon + body + trail)
    return text[start] + ",".join(pieces) + text[end - 1]


def _members(text: str, start: int) -> list[_Member]:
    members = []
    position = start
    while text[position] not in "]}":
        first = _skip_space(text, position + 1)
        identity, end = _DECODER.raw_decode(text, first)
        key, colon, value = "", "", first
        if text[start] == "{":
            value = _skip_space(text, _skip_space(text, end) + 1)
            key, colon = text[first:end], text[end:value]
            end = _DECODER.raw_decode(text, value)[1]
        lead, position = text[position + 1 : first], _skip_space(text, end)
        identity = json.dumps(identity, ensure_ascii=False)
        members.append(_Member(lead, identity, key, colon, value, text[end:position]))
    return members


def _align(old: list[str], new: list[str]) -> dict[int, int]:
    """Map each new member's index to that of an equal old one, or of the one that it replaces."""
    matches: dict[int, int] = {}
    for _, at, end, to, stop in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        matches.update(zip(range(to, stop), range(at, end), strict=False))
    return matches


def _dump(value: Any, indent: str, lead: str) -> str:
    """Serialise a value: indented if its member starts a line, else on one line."""
    if "\n" not in lead:
        return json.dumps(value, ensure_ascii=False)
    margin = lead[lead.rindex("\n") :]
    return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", margin)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    assert space
    return space.end()
