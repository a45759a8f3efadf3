"""Validating an MCP server's entry. OpenHands applies one or two schemas, which disagree."""

from collections.abc import Mapping
from typing import Any

from handrail.config import field_rules
from handrail.config.field_rules import NON_EMPTY, STRINGS, TEXT, TEXT_MAP, Problem, Rule
from handrail.config.runtimes import McpSchema
from handrail.config.scalars import as_bool, as_float, as_int

Entry = Mapping[str, Any]

REMOTE = ("http", "streamable-http", "sse")
_NO_TARGET = Problem("", "it has neither `command` nor `url`")
_STRATEGIES = ("none", "api_key", "bearer", "basic", "header", "oauth2")
_USE_HEADERS = "left out, with `headers` in its place"


def _or_null(rule: Rule) -> Rule:
    return Rule(rule.expected, lambda value: value is None or rule.test(value))


def _is_scalars(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str | int | float) for item in value)


_FLAG = Rule("true or false", lambda value: as_bool(value) is not None)
_NUMBER = Rule("a number", lambda value: as_float(value) is not None)
_SCALARS = field_rules.map_of("a mapping of strings", str | int | float)

_FASTMCP = {
    "timeout": _or_null(Rule("a whole number", lambda value: as_int(value) is not None)),
    "description": _or_null(TEXT),
    "icon": _or_null(TEXT),
}
_FASTMCP_STDIO = _FASTMCP | {
    "command": TEXT,
    "args": STRINGS,
    "env": field_rules.map_of("a mapping", object),
    "transport": field_rules.one_of("stdio"),
    "type": _or_null(field_rules.one_of("stdio")),
    "cwd": _or_null(TEXT),
}
_FASTMCP_REMOTE = _FASTMCP | {
    "url": TEXT,
    "transport": _or_null(field_rules.one_of(*REMOTE)),
    "headers": TEXT_MAP,
    "auth": Rule(_USE_HEADERS, lambda value: isinstance(value, str | None)),
}
_NULLABLE: dict[str, Rule] = {
    **dict.fromkeys(("url", "command"), NON_EMPTY),
    **dict.fromkeys(("cwd", "description", "icon"), TEXT),
    **dict.fromkeys(("timeout", "sse_read_timeout"), _NUMBER),
    **dict.fromkeys(("env", "headers"), TEXT_MAP),
    "transport": field_rules.one_of("stdio", *REMOTE),
    "args": STRINGS,
    "keep_alive": _FLAG,
    "auth": Rule(
        _USE_HEADERS, lambda value: isinstance(value, dict) and value.get("strategy") in _STRATEGIES
    ),
}
SDK_FIELDS = {name: _or_null(rule) for name, rule in _NULLABLE.items()} | {"enabled": _FLAG}
_LENIENT = SDK_FIELDS | {
    "env": _or_null(_SCALARS),
    "headers": _or_null(_SCALARS),
    "api_key": _or_null(TEXT),
    "disabled": _FLAG,
    "args": _or_null(Rule("a list of strings", _is_scalars)),
    "auth": Rule(
        '"oauth", a token, or an object with a `strategy`',
        lambda value: isinstance(value, str) or SDK_FIELDS["auth"].test(value),
    ),
}
KEPT_FIELDS: dict[McpSchema, Mapping[str, Rule]] = {"sdk": SDK_FIELDS, "lenient": _LENIENT}


def find_problem(entry: object, schema: McpSchema) -> Problem | None:
    """Return the first thing wrong with a server's entry under `schema`, if any."""
    if not isinstance(entry, dict):
        return Problem("", "it is not an object")
    if schema == "fastmcp":
        forms = (("command", _FASTMCP_STDIO), ("url", _FASTMCP_REMOTE))
        found = [field_rules.broken_rule(entry, rules) for key, rules in forms if key in entry]
        if not found:
            return _NO_TARGET
        return None if None in found else found[0]
    server = with_transport(entry)
    return field_rules.broken_rule(server, KEPT_FIELDS[schema]) or _incomplete(server, schema)


def with_transport(entry: Entry) -> dict[str, Any]:
    """Return the entry with its aliases resolved: `type` to `transport`, `shttp` to `http`."""
    server = {key: value for key, value in entry.items() if key != "type"}
    if (transport := entry.get("transport", entry.get("type"))) is not None:
        server["transport"] = "http" if transport == "shttp" else transport
    return server


def _incomplete(server: Entry, schema: McpSchema) -> Problem | None:
    if transport := server.get("transport"):
        if not server.get(needed := "command" if transport == "stdio" else "url"):
            return Problem("", f"it has no `{needed}`")
    elif schema == "lenient" and not (server.get("command") or server.get("url")):
        return _NO_TARGET
    if server.get("auth") and "authorization" in map(str.lower, server.get("headers") or ()):
        return Problem("auth", "it has both `auth` and an Authorization header")
    return None
