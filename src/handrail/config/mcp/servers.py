"""Turning server entries, from a file or from frontmatter, into `McpServer` values."""

import re
from base64 import b64encode
from collections.abc import Mapping
from typing import Any, Literal

from handrail.config.context import Report
from handrail.config.field_rules import Problem
from handrail.config.mcp.schemas import KEPT_FIELDS, Entry, find_problem, with_transport
from handrail.config.runtimes import McpSchema
from handrail.config.scalars import as_bool, as_float
from handrail.config.values import McpServer, Origin
from handrail.credentials.environment import MODEL_KEYS
from handrail.formats.nodes import Node

_VARIABLE = re.compile(r"\$\{([a-zA-Z_][a-zA-Z0-9_]*)(?::-([^}]{0,1024}+))?\}")
_SSE_PATH = re.compile(r"\w+://[^/]*+[^?#]*?/sse(?:[/?#&]|$)")
_IGNORED_FIELDS = {
    "api_key": ("no key is sent", 'Use "headers": {"Authorization": "Bearer ${NAME}"}.'),
    "disabled": ("the server starts all the same", 'Use "enabled": false.'),
}


def parse_servers(node: Node, schemas: tuple[McpSchema, ...], report: Report) -> list[McpServer]:
    """Parse a mapping of names to entries, with or without an `mcpServers` wrapper."""
    table = node.child("mcpServers") or node
    if not isinstance(table.value, dict):
        cause = f"The MCP servers are {table.kind}, not a mapping"
        fix = "Map each server's name to its settings."
        if report.runtime.forgiving:
            report.note("mcp-server-skipped", table.line, f"{cause}, so none is loaded.", fix)
        else:
            report.reject("mcp-invalid", table.line, cause, fix)
        return []
    servers = []
    for name, entry in table.children.items():
        if found := next(filter(None, (find_problem(entry.value, each) for each in schemas)), None):
            report_invalid(str(name), entry, found, report, skip=report.runtime.forgiving)
        else:
            declared = _declared(entry, schemas, report)
            settings, used = expand_environment(declared, report)
            servers.append(build_server(str(name), report.at(entry.line), settings, declared, used))
    return servers


def report_invalid(name: str, entry: Node, found: Problem, report: Report, *, skip: bool) -> None:
    """Report an invalid server, and either skip only it or reject the whole file."""
    field = entry.child(found.field, "type") if found.field else None
    line = (field or entry).line
    cause = f"The MCP server `{name}` is invalid: {found.cause}"
    fix = "Correct it, or remove the server."
    if skip:
        report.note("mcp-server-skipped", line, f"{cause}, so it is skipped.", fix)
    else:
        report.reject("mcp-invalid", line, cause, fix)


def expand_environment(declared: Entry, report: Report) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Return the entry with environment variables filled in, and the values that were used."""
    # Only the user's own files may use a model's API key.
    hidden = () if report.origin.scope == "user" else MODEL_KEYS
    variables = {name: text for name, text in report.context.environ.items() if name not in hidden}
    names = re.findall(r"\$\{(\w+)[:}]", str(declared))
    used = (variables[name] for name in names if name in variables)
    return dict(_expand(declared, variables, defaults=True)), tuple(used)


def referenced_variables(declared: Entry) -> list[str]:
    """Return the names that `expand_environment` would fill into a project's entry."""
    return sorted({name for name, _ in _VARIABLE.findall(str(declared))} - MODEL_KEYS)


def _expand(value: Any, variables: Mapping[str, str], *, defaults: bool) -> Any:
    """Fill `${NAME}` and `${NAME:-default}` throughout. What has no value stays as written."""

    def fill(match: re.Match[str]) -> str:
        fallback = match[2] if defaults and match[2] is not None else match[0]
        return variables.get(match[1], fallback)

    if isinstance(value, dict):
        return {key: _expand(item, variables, defaults=defaults) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, variables, defaults=defaults) for item in value]
    return _VARIABLE.sub(fill, value) if isinstance(value, str) else value


def build_server(
    name: str, origin: Origin, entry: Entry, declared: Entry, filled_in: tuple[str, ...] = ()
) -> McpServer:
    auth = entry.get("auth")
    return McpServer(
        name=name,
        origin=origin,
        transport=_transport(entry),
        command=entry.get("command"),
        args=tuple(map(_text, _or_empty(list, entry.get("args")))),
        env=_texts(entry.get("env")),
        cwd=entry.get("cwd"),
        url=entry.get("url"),
        headers=_auth_headers(entry.get("api_key") or auth) | _texts(entry.get("headers")),
        oauth=auth == "oauth" or _or_empty(dict, auth).get("strategy") == "oauth2",
        timeout=as_float(entry.get("timeout")),
        enabled=as_bool(entry.get("enabled")) is not False and not as_bool(entry.get("disabled")),
        declared=declared,
        filled_in=filled_in,
    )


def _declared(node: Node, schemas: tuple[McpSchema, ...], report: Report) -> dict[str, Any]:
    """Return the fields that the runtime keeps, with the variables that name folders filled in."""
    entry = written = _or_empty(dict, node.value)
    if schemas and (kept := KEPT_FIELDS.get(schemas[-1])):
        entry = {key: value for key, value in with_transport(entry).items() if key in kept}
    if not report.runtime.forgiving:
        entry = {key: value for key, value in entry.items() if key not in _IGNORED_FIELDS}
        for key, (effect, fix) in _IGNORED_FIELDS.items():
            if written.get(key):
                message = f"`{key}` is ignored, so {effect}."
                report.note("mcp-field-ignored", node.children[key].line, message, fix)
    origin = report.origin
    folders = {"SKILL_ROOT": str(origin.path.parent)}
    if report.runtime.plugin_root_variables:
        folders |= origin.plugin_variables
    return dict(_expand(entry, folders, defaults=False))


def _transport(entry: Entry) -> Literal["stdio", "sse", "http"]:
    if named := with_transport(entry).get("transport"):
        return named if named in ("stdio", "sse") else "http"
    if entry.get("command") or not entry.get("url"):
        return "stdio"
    return "sse" if _SSE_PATH.match(str(entry["url"])) else "http"


def _auth_headers(auth: Any) -> dict[str, str]:
    match auth:
        case {"strategy": "header", "headers": headers}:
            return _texts(headers)
        case {"strategy": "basic", "username": user, "password": password}:
            return {"Authorization": f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"}
        case {"strategy": "api_key", "header_name": str(header), "value": str(token)}:
            return {header: token}
        case "oauth":
            return {}
        case {"strategy": "api_key" | "bearer", "value": str(token)} | str(token):
            return {"Authorization": f"Bearer {token}"}
    return {}


def _or_empty(kind: type, value: Any) -> Any:
    return value if isinstance(value, kind) else kind()


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _texts(mapping: Any) -> dict[str, str]:
    return {str(key): _text(value) for key, value in _or_empty(dict, mapping).items()}
