"""Removes the model's keys from events and from the output of child processes."""

from collections.abc import Collection
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

T = TypeVar("T")


def redact_keys(value: T, keys: Collection[str]) -> T:
    """Return `value` without the keys, however deep in containers and dataclasses its text is."""
    if not keys:
        return value
    redacted: Any = value
    if isinstance(value, str):
        for key in keys:
            redacted = redacted.replace(key, "[REDACTED]")
    elif isinstance(value, dict):
        redacted = {name: redact_keys(item, keys) for name, item in value.items()}
    elif isinstance(value, list | tuple):
        redacted = type(value)(redact_keys(item, keys) for item in value)
    elif is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        redacted = replace(value, **redact_keys(parts, keys))
    return cast(T, redacted)
