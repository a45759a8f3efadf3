"""Turns hook payloads into lines of the audit log.

OpenHands starts a new interpreter before and after every tool call, and `re`, `json`, `typing`,
`dataclasses` or `pathlib` would each cost more than all the work. So the modules on that path
import none of them, and whatever only some calls need is imported where it is used.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Json = dict[str, "Any"]
TRUNCATED = "...[truncated]"  # marks where text was cut


def dig(value: object, *keys: str) -> "Any":
    """Return the value under nested `keys`, or None where the JSON has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    """Return the string under nested `keys`, or an empty one."""
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def merged(base: Json, *others: Json) -> Json:
    """Return a deep merge in which later values win, and None and "" count as absent."""
    result: Json = {}
    for source in (base, *others):
        for key, value in source.items():
            if isinstance(value, dict) and key != "arguments":  # those are the caller's, verbatim
                earlier = result.get(key)
                value = merged(earlier if isinstance(earlier, dict) else {}, value) or None
            if value is not None and value != "":
                result[key] = value
    return result
