"""Replaces the secrets in a text with `[REDACTED]`."""

from handrail.credentials.labels import find_labelled, may_list_arguments
from handrail.credentials.labels import is_secret_name as is_secret_name
from handrail.credentials.scanning import Span, scan, skip_to
from handrail.credentials.token_formats import find_by_format, private_keys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

REDACTED = "[REDACTED]"

_MAX_DEPTH = 50
_MIN_REPEAT_LENGTH = 8
_MAX_SEPARATE_SEARCHES = 32


def redact(text: str, known: tuple[str, ...] = ()) -> str:
    """Replace each secret, and each of the `known` values, keeping labels and prefixes."""
    return _mask(text, _find_secrets(text, known))


def redact_lines(text: str) -> str:
    """Like `redact`, but each line stays in its place, as a diff needs."""
    return _mask(text, _split_by_line(text, _find_secrets(text)))


def redact_json(value: object, change: "Callable[[str], str]" = redact, depth: int = 0) -> "Any":
    """Copy JSON with `change` applied to its strings, and the values of secret names redacted."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, float) and str(value) in ("inf", "-inf", "nan"):  # not valid in JSON
        return str(value)
    if isinstance(value, dict | list) and depth > _MAX_DEPTH:
        return "...[truncated]"
    if isinstance(value, list):
        return _redact_list(value, "", change, depth)
    if isinstance(value, dict):
        fields: dict[str, object] = {}
        for key, item in value.items():
            name = key if key.isidentifier() and len(key) < 20 else change(key)
            is_secret = item and is_secret_name(_name_in_pair(value) if key == "value" else key)
            if key == "args" and isinstance(item, list):
                fields[name] = _redact_list(item, str(value.get("command")), change, depth + 1)
            else:
                fields[name] = REDACTED if is_secret else redact_json(item, change, depth + 1)
        return fields
    return value


def mask_private_keys(text: str) -> str:
    """Blank out private keys line for line, so that an excerpt cannot show the middle of one."""
    return _mask(text, _split_by_line(text, private_keys(text)))


def labelled_values(text: str) -> tuple[str, ...]:
    """Return the secrets that a label announces, such as `abc` in `TOKEN=abc`."""
    return tuple(text[start:end] for start, end in _labelled(text))


def _redact_list(
    items: list[object], program: str, change: "Callable[[str], str]", depth: int
) -> list[object]:
    """Redact a list, which may be a command, or the arguments of `program`."""
    words = [item if isinstance(item, str) else "_" for item in (program, *items)]
    hidden = {at + 1 for at, word in enumerate(words) if word[:1] == "-" and is_secret_name(word)}
    if may_list_arguments(str(words)):
        from handrail.credentials.argument_lists import secret_items

        hidden |= secret_items(words)
    return [
        REDACTED if at in hidden else redact_json(item, change, depth + 1)
        for at, item in enumerate(items, 1)
    ]


def _name_in_pair(pair: dict[str, object]) -> str:
    """Return what the value is called in an object such as `{"name": …, "value": …}`."""
    names = (pair.get("name"), pair.get("key"))
    return next((name for name in names if name and isinstance(name, str)), "")


def _find_secrets(text: str, known: tuple[str, ...] = ()) -> list[Span]:
    spans = _labelled(text)
    values = {text[start:end] for start, end in spans}
    values.discard(REDACTED)
    values |= {value[: skip_to(value, 0, ";&)]}")].rstrip(".") for value in values}  # `(token=abc)`
    return spans + find_by_format(text) + _find_repeats(text, values.union(known))


def _labelled(text: str) -> list[Span]:
    spans = find_labelled(text, guess=True)
    if may_list_arguments(text):
        from handrail.credentials.argument_lists import find_in_lists

        spans += find_in_lists(text)
    if spans:
        from handrail.credentials.literals import literals

        return literals(text, spans)
    return []


def _find_repeats(text: str, values: set[str]) -> list[Span]:
    size = _MIN_REPEAT_LENGTH
    values = {value for value in values if len(value) >= size}
    if len(values) <= _MAX_SEPARATE_SEARCHES:
        return scan(text, values, lambda _, start, end: (start, end))
    # A search for each would be quadratic, so take whatever starts like one of them.
    longest = {value[:size]: len(value) for value in sorted(values, key=len)}
    spans = []
    for at in range(len(text)):
        if length := longest.get(text[at : at + size]):
            spans.append((at, at + length))
    return spans


def _split_by_line(text: str, spans: list[Span]) -> list[Span]:
    parts = []
    done = 0
    for start, end in sorted(spans):
        at = max(start, done)
        for line in text[at:end].split("\n"):
            if line.strip():
                parts.append((at, at + len(line)))
            at += len(line) + 1
        done = max(done, end)
    return parts


def _mask(text: str, spans: list[Span]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join(pieces) + text[done:]
