"""What makes an MCP server's entry valid. OpenHands applies one or two schemas, which disagree."""

from collections.abc import Callable, Mapping
from typing import Any

from handrail.config.runtimes import McpSchema
from handrail.config.scalars import as_bool, as_float, as_int, is_strings

Entry = Mapping[str, Any]
Problem = tuple[str, str]  # the field, and a clause on what is wrong with it
Rule = tuple[str, Callable[[Any], bool]]  # what a value must be, and the test

REMOTE = ("http", "streamable-http", "sse")
_STRATEGIES = ("none", "api_key", "bearer", "basic", "header", "oauth2")


def one_of(*choices: str) -> Rule:
    return " or ".join(f"`{choice}`" for choice in choices), lambda value: value in choices


def map_of(what: str, kind: Any) -> Rule:
    def test(value: Any) -> bool:
        pairs = value.items() if isinstance(value, dict) else [(None, None)]
        return all(isinstance(key, str) and isinstance(item, kind) for key, item in pairs)

    return what, test


def _or_null(rule: Rule) -> Rule:
    return rule[0], lambda value: value is None or rule[1](value)


def _is_scalars(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str | int | float) for item in value)


TEXT: Rule = ("a string", lambda value: isinstance(value, str))
FILLED: Rule = ("a string that is not empty", lambda value: isinstance(value, str) and value != "")
STRINGS: Rule = ("a list of strings", is_strings)
TEXT_MAP = map_of("a mapping of strings", str)
_FLAG: Rule = ("true or false", lambda value: as_bool(value) is not None)
_NUMBER: Rule = ("a number", lambda value: as_float(value) is not None)
_SCALARS = map_of("a mapping of strings", str | int | float)

_FASTMCP = {
    "timeout": _or_null(("a whole number", lambda value: as_int(value) is not None)),
    "description": _or_null(TEXT),
    "icon": _or_null(TEXT),
}
_FASTMCP_STDIO = _FASTMCP | {
    "command": TEXT,
    "args": STRINGS,
    "env": map_of("a mapping", object),
    "transport": one_of("stdio"),
    "type": _or_null(one_of("stdio")),
    "cwd": _or_null(TEXT),
}
_FASTMCP_REMOTE = _FASTMCP | {
    "url": TEXT,
    "transport": _or_null(one_of(*REMOTE)),
    "headers": TEXT_MAP,
    "auth": ("left out, with `headers` in its place", lambda value: isinstance(value, str | None)),
}
_NULLABLE: dict[str, Rule] = {
    **dict.fromkeys(("url", "command"), FILLED),
    **dict.fromkeys(("cwd", "description", "icon"), TEXT),
    **dict.fromkeys(("timeout", "sse_read_timeout"), _NUMBER),
    **dict.fromkeys(("env", "headers"), TEXT_MAP),
    "transport": one_of("stdio", *REMOTE),
    "args": STRINGS,
    "keep_alive": _FLAG,
    "auth": (
        "left out, with `headers` in its place",
        lambda value: isinstance(value, dict) and value.get("strategy") in _STRATEGIES,
    ),
}
SDK_FIELDS = {name: _or_null(rule) for name, rule in _NULLABLE.items()} | {"enabled": _FLAG}
_LENIENT = SDK_FIELDS | {
    "env": _or_null(_SCALARS),
    "headers": _or_null(_SCALARS),
    "api_key": _or_null(TEXT),
    "disabled": _FLAG,
    "args": _or_null(("a list of strings", _is_scalars)),
    "auth": (
        '"oauth", a token, or an object with a `strategy`',
        lambda value: isinstance(value, str) or SDK_FIELDS["auth"][1](value),
    ),
}
KEPT_FIELDS: dict[McpSchema, Mapping[str, Rule]] = {"sdk": SDK_FIELDS, "lenient": _LENIENT}


def problem(entry: object, schema: McpSchema) -> Problem | None:
    if not isinstance(entry, dict):
        return "", "it is not an object"
    if schema == "fastmcp":
        forms = (("command", _FASTMCP_STDIO), ("url", _FASTMCP_REMOTE))
        found = [broken_rule(entry, rules) for key, rules in forms if key in entry]
        return None if None in found else found[0] if found else _NO_TARGET
    server = with_transport(entry)
    return broken_rule(server, KEPT_FIELDS[schema]) or _incomplete(server, schema)


def broken_rule(entry: Entry, rules: Mapping[str, Rule]) -> Problem | None:
    for key, value in entry.items():
        if key in rules and not rules[key][1](value):
            return key, f"`{key}` must be {rules[key][0]}"
    return None


def with_transport(entry: Entry) -> dict[str, Any]:
    """`type` is another name for `transport`, and `shttp` for `http`."""
    server = {key: value for key, value in entry.items() if key != "type"}
    if (transport := entry.get("transport", entry.get("type"))) is not None:
        server["transport"] = "http" if transport == "shttp" else transport
    return server


_NO_TARGET = ("", "it has neither `command` nor `url`")


def _incomplete(server: Entry, schema: McpSchema) -> Problem | None:
    if transport := server.get("transport"):
        if not server.get(needed := "command" if transport == "stdio" else "url"):
            return "", f"it has no `{needed}`"
    elif schema == "lenient" and not (server.get("command") or server.get("url")):
        return _NO_TARGET
    if server.get("auth") and "authorization" in map(str.lower, server.get("headers") or ()):
        return "auth", "it has both `auth` and an Authorization header"
    return None
