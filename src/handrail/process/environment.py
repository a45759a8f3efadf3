"""The environment of the processes that we start: ours, less its credentials."""

from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from handrail.credentials.model_keys import MODEL_KEYS

T = TypeVar("T")

_ALSO_WITHHELD_BY_OPENHANDS = (
    "LMNR_PROJECT_API_KEY",
    "OH_SECRET_KEY",
    "OH_SESSION_API_KEYS_",
    "OTEL_EXPORTER_OTLP_HEADERS",
    "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
    "OTEL_HEADERS",
    "SESSION_API_KEY",
)
_SHORTEST_KEY = 12  # local servers are given words such as "ollama", which are no secret


def model_keys(environment: Mapping[str, str], *others: str | None) -> frozenset[str]:
    """The values that must not leave this process."""
    values = [*others, *(environment.get(name) for name in MODEL_KEYS)]
    return frozenset(value for value in values if value and len(value) >= _SHORTEST_KEY)


def child_environment(parent: Mapping[str, str], keys: Collection[str] = ()) -> dict[str, str]:
    """Drops each key by its usual name, and by its value under any other name."""
    secrets = model_keys(parent, *keys)
    environment = {
        name: value
        for name, value in parent.items()
        if name not in MODEL_KEYS
        and not name.startswith(_ALSO_WITHHELD_BY_OPENHANDS)
        and not any(secret in value for secret in secrets)
    }
    return {"AI_AGENT": "handrail", **environment}


def redact_keys(value: T, keys: Collection[str]) -> T:
    """`value` without the keys, however deep in containers and dataclasses its text is."""
    if not keys:
        return value
    hidden: Any = value
    if isinstance(value, str):
        for key in keys:
            hidden = hidden.replace(key, "[REDACTED]")
    elif isinstance(value, dict):
        hidden = {name: redact_keys(item, keys) for name, item in value.items()}
    elif isinstance(value, list | tuple):
        hidden = type(value)(redact_keys(item, keys) for item in value)
    elif is_dataclass(value) and not isinstance(value, type):
        parts = {
            field.name: redact_keys(getattr(value, field.name), keys) for field in fields(value)
        }
        hidden = replace(value, **parts)
    return cast(T, hidden)
