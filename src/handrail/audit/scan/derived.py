"""Derive the fields of text that Beacon's rules use and that no event holds."""

import re
from collections.abc import Iterator

from handrail.credentials.redaction import redact
from handrail.record import Json, dig, text_at

MAX_TEXT, MAX_INSTRUCTIONS = 4096, 65536  # bytes
_BLOCK_TYPES = ("text", "image", "audio", "document", "resource", "resource_link")
_BLOCK_METADATA = ("type", "mimeType", "annotations", "_meta", "sha256")
_READING_TOOL = re.compile(r"(?i)mcp(__|:)|(web[_-]?(fetch|search)|fetch([_-]url)?|search_web)$")


def result_text(event: Json) -> str:
    """Return a result as text, if it is one that brought outside content to the agent."""
    tools = text_at(event, "tool", "name"), text_at(event, "gen_ai", "tool", "name")
    reads = (
        text_at(event, "event", "action") in ("file.read", "mcp.tool_invoked")
        or text_at(event, "mcp", "server")
        or text_at(event, "mcp", "tool")
        or any(map(_READING_TOOL.match, tools))
        or re.match(r"(?i)https?://[^/]", text_at(event, "tool", "path"))
    )
    if not (reads and _retained(event)):
        return ""
    result = dig(event, "gen_ai", "tool", "call", "result")
    text = result if isinstance(result, str) else "\n".join(_strings(result)).strip()
    return _capped(redact(text), MAX_TEXT)


def system_instructions_text(event: Json) -> str:
    given = dig(event, "gen_ai", "system_instructions") if _retained(event) else None
    texts = [
        part if isinstance(part, str) else text_at(part, "content") or text_at(part, "text")
        for part in (given if isinstance(given, list) else [given])
        if isinstance(part, str) or dig(part, "type") == "text"
    ]
    parts = (_capped(redact(text.strip()), MAX_TEXT) for text in texts)
    return _capped("\n".join(filter(None, parts)), MAX_INSTRUCTIONS)


def _retained(event: Json) -> bool:
    marker = dig(event, "content")
    included = dig(marker, "included") is True and dig(marker, "retention") != "metadata"
    return marker is None or included


def _strings(value: object, *, in_list: bool = False, is_block: bool = False) -> Iterator[str]:
    """Yield every string in `value`, but for the labels and encoded data of content blocks."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, in_list=True)
    elif isinstance(value, dict):
        is_block = is_block or (in_list and value.get("type") in _BLOCK_TYPES)
        for key in sorted(value, key=str):
            encoded = key in ("data", "blob") and isinstance(value[key], str)
            encoded = encoded or (key == "source" and dig(value[key], "type") == "base64")
            if not (is_block and (encoded or key in _BLOCK_METADATA)):
                yield from _strings(value[key], is_block=is_block and key == "resource")


def _capped(text: str, limit: int) -> str:
    return text.encode(errors="replace")[:limit].decode(errors="ignore")
