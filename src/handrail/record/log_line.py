"""Turns an event into a log line: redacts it, hashes its content, and truncates it to fit."""

from handrail.credentials.redaction import REDACTED, redact_json
from handrail.record import TRUNCATED, Json, dig, fast_json, text_at
from handrail.record.tool_events import redactor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

STRING_BYTES = 4096
LINE_BYTES = 65536
_LONG_LINE = 240
_ID_BYTES = len(',"id":""') + 36
_LARGE_FIELDS = (
    ("file", "diff"),
    ("command", "output"),
    ("gen_ai", "input"),
    ("gen_ai", "output"),
    ("gen_ai", "tool", "call", "arguments"),
    ("gen_ai", "tool", "call", "result"),
)
# Handrail fills these in itself, so they need no redaction, which is the hook's main work.
_OWN_FIELDS = (
    *("timestamp", "vendor", "product", "schema_version", "event", "sequence", "severity"),
    *("harness", "origin", "phase", "field_truncated"),
)
_ENVELOPE = (
    *_OWN_FIELDS,
    *("endpoint", "session", "message", "content", "user", "repository", "branch", "run"),
    "transcript",
)


def encode(event: Json, known: tuple[str, ...] = ()) -> tuple[str, str]:
    """Return an event's redacted line and, if that was cut, the rest to keep beside the log."""
    redact_once = redactor(event, known)
    stored = _scrub(event, redact_once)
    line = serialise(stored)
    if "truncated" not in line:
        return line, ""
    from handrail.record import rest

    whole = redact_json(_foreign(event), lambda text: rest.limited(redact_once(text)))
    whole.pop("content", None)
    return line, rest.split(line, stored, whole)


def scrub(event: Json, known: tuple[str, ...] = ()) -> Json:
    """Return a copy fit to store. Hashes cover redacted text, or they would confirm guesses."""
    return _scrub(event, redactor(event, known))


def _foreign(event: Json) -> Json:
    return {key: value for key, value in event.items() if key not in _OWN_FIELDS}


def _scrub(event: Json, redact_once: "Callable[[str], str]") -> Json:
    clean: Json = event | redact_json(_foreign(event), lambda text: _truncate(redact_once(text)))
    if content := content_of(event):
        text = redact_once(content)
        data = text.encode(errors="replace")
        digest = fast_json.sha256(data)
        clean["content"] = {"retention": "full", "included": True}
        clean["content"] |= {"hash": digest, "bytes": len(data)}
        if REDACTED in text:
            clean["content"]["redacted"] = True
        if len(data) > STRING_BYTES:
            clean["content"]["truncated"] = True
        if text_at(clean, "file", "diff"):
            diff = _truncate(text if len(data) <= STRING_BYTES else _shorten_long_lines(text))
            clean["file"] |= {"diff": diff, "diff_hash": digest, "diff_bytes": len(data)}
    return clean


def serialise(event: Json) -> str:
    """Return the line for a scrubbed event, with its id, dropping as little as makes it fit."""
    line = fast_json.dumps(event)
    for shrink in (_shorten_message, _drop_large_fields, _keep_envelope):
        if len(line) + _ID_BYTES > LINE_BYTES:
            shrink(event)
            line = fast_json.dumps(event)
    if len(line) + _ID_BYTES > LINE_BYTES:
        raise ValueError(f"an event of {len(line)} bytes was discarded")
    event["event"] = {**event["event"], "id": fast_json.event_id(line)}
    return fast_json.dumps(event)


def content_of(event: Json) -> str:
    """Return an event's main text: a prompt, an output, a diff, a result or a reply."""
    replies = dig(event, "gen_ai", "output", "messages")
    parts = dig(replies[0], "parts") if replies and isinstance(replies, list) else None
    return (
        text_at(event, "prompt", "text")
        or text_at(event, "command", "output")
        or text_at(event, "file", "diff")
        or text_at(event, "gen_ai", "tool", "call", "result")
        or (text_at(parts[0], "content") if parts and isinstance(parts, list) else "")
    )


def _truncate(text: str, limit: int = STRING_BYTES) -> str:
    data = text[: limit + 1].encode(errors="replace")  # half a surrogate pair breaks most readers
    if len(data) <= limit:
        return data.decode()
    return data[: limit - len(TRUNCATED) - 1].decode(errors="ignore") + TRUNCATED


def _shorten_long_lines(diff: str) -> str:
    """Cut a diff's long lines down to where they differ, so that truncation keeps the change."""
    from handrail.diff import matching_length

    lines = diff.split("\n")
    short = []
    for at, line in enumerate(lines):
        if len(line) > _LONG_LINE:
            nearby = lines[max(2, at - 2) : at + 3]
            opposite = [other for other in nearby if {other[:1], line[0]} == {"-", "+"}]
            same = matching_length(line, opposite[0], 1, 1) if opposite else 0
            start = max(1, same - _LONG_LINE // 2)
            end = start + _LONG_LINE
            before, after = "…" if start > 1 else "", "…" if end < len(line) else ""
            line = line[0] + before + line[start:end] + after
        short.append(line)
    return "\n".join(short)


def _shorten_message(event: Json) -> None:
    event["field_truncated"] = True
    event["message"] = _truncate(event["message"], 1024)


def _drop_large_fields(event: Json) -> None:
    for *parents, key in _LARGE_FIELDS:
        (dig(event, *parents) or {}).pop(key, None)
    event.setdefault("content", {"retention": "full"}).update(included=False, truncated=True)


def _keep_envelope(event: Json) -> None:
    for key in event.keys() - _ENVELOPE:
        del event[key]
