"""From the entries of a file or of frontmatter to MCP servers that are ready to start."""

import re
from base64 import b64encode
from collections.abc import Mapping
from typing import Any, Literal

from handrail.config.context import Report
from handrail.config.mcp.schemas import KEPT_FIELDS, Entry, Problem, problem, with_transport
from handrail.config.runtimes import McpSchema
from handrail.config.scalars import as_bool, as_float
from handrail.config.values import McpServer, Origin
from handrail.credentials.model_keys import MODEL_KEYS
from handrail.formats.nodes import Node

_VARIABLE = re.compile(r"\$\{([a-zA-Z_][a-zA-Z0-9_]*)(?::-([^}]{0,1024}+))?\}")
_SSE_PATH = re.compile(r"\w+://[^/]*+[^?#]*?/sse(?:[/?#&]|$)")
_LOST_FIELDS = {
    "api_key": ("no key is sent", 'Use "headers": {"Authorization": "Bearer ${NAME}"}.'),
    "disabled": ("the server starts all the same", 'Use "enabled": false.'),
}


def parse_servers(node: Node, schemas: tuple[McpSchema, ...], report: Report) -> list[McpServer]:
    """`node` maps names to entries, with or without an `mcpServers` wrapper."""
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
        if found := next(filter(None, (problem(entry.value, each) for each in schemas)), None):
            refuse(str(name), entry, found, report, alone=report.runtime.forgiving)
        else:
            declared = _declared(entry, schemas, report)
            settings = from_environment(declared, report)
            servers.append(build(str(name), report.at(entry.line), settings, declared))
    return servers


def refuse(name: str, entry: Node, found: Problem, report: Report, *, alone: bool) -> None:
    """A bad server is skipped `alone`, or takes the file with it."""
    line = (entry.child(found[0], "type") if found[0] else None) or entry
    cause = f"The MCP server `{name}` is invalid: {found[1]}"
    fix = "Correct it, or remove the server."
    if alone:
        report.note("mcp-server-skipped", line.line, f"{cause}, so it is skipped.", fix)
    else:
        report.reject("mcp-invalid", line.line, cause, fix)


def from_environment(declared: Entry, report: Report) -> dict[str, Any]:
    """Only the user's own files may ask for a model's key."""
    hidden = () if report.origin.scope == "user" else MODEL_KEYS
    variables = {name: text for name, text in report.loading.environ.items() if name not in hidden}
    return dict(_expand(declared, variables, defaults=True))


def variables_wanted(declared: Entry) -> list[str]:
    """The names that `from_environment` would fill into a project's entry."""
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


def build(name: str, origin: Origin, entry: Entry, declared: Entry) -> McpServer:
    auth = entry.get("auth")
    return McpServer(
        name=name,
        origin=origin,
        transport=_transport(entry),
        command=entry.get("command"),
        args=tuple(map(_text, _of(list, entry.get("args")))),
        env=_texts(entry.get("env")),
        cwd=entry.get("cwd"),
        url=entry.get("url"),
        headers=_credentials(entry.get("api_key") or auth) | _texts(entry.get("headers")),
        oauth=auth == "oauth" or _of(dict, auth).get("strategy") == "oauth2",
        timeout=as_float(entry.get("timeout")),
        enabled=as_bool(entry.get("enabled")) is not False and not as_bool(entry.get("disabled")),
        declared=declared,
    )


def _declared(node: Node, schemas: tuple[McpSchema, ...], report: Report) -> dict[str, Any]:
    """The fields that the runtime keeps, with the variables that name folders filled in."""
    entry = written = _of(dict, node.value)
    if schemas and (kept := KEPT_FIELDS.get(schemas[-1])):
        entry = {key: value for key, value in with_transport(entry).items() if key in kept}
    if not report.runtime.forgiving:
        entry = {key: value for key, value in entry.items() if key not in _LOST_FIELDS}
        for key, (effect, fix) in _LOST_FIELDS.items():
            if written.get(key):
                message = f"`{key}` is ignored, so {effect}."
                report.note("mcp-field-ignored", node.children[key].line, message, fix)
    origin = report.origin
    folders = {"SKILL_ROOT": str(origin.path.parent)}
    if report.runtime.plugin_root_variables:
        folders |= origin.plugin_variables
    return dict(_expand(entry, folders, defaults=False))


def _transport(entry: Entry) -> Literal["stdio", "sse", "http"]:
    named = with_transport(entry).get("transport")
    if named == "stdio" or (not named and (entry.get("command") or not entry.get("url"))):
        return "stdio"
    return "sse" if named == "sse" or (not named and _SSE_PATH.match(str(entry["url"]))) else "http"


def _credentials(auth: Any) -> dict[str, str]:
    match auth:
        case {"strategy": "header", "headers": headers}:
            return _texts(headers)
        case {"strategy": "basic", "username": user, "password": password}:
            return {"Authorization": f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"}
        case {"strategy": "api_key", "header_name": str(header), "value": str(token)}:
            return {header: token}
        case {"strategy": "api_key" | "bearer", "value": str(token)} | str(token) if (
            auth != "oauth"
        ):
            return {"Authorization": f"Bearer {token}"}
    return {}


def _of(kind: type, value: Any) -> Any:
    return value if isinstance(value, kind) else kind()


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _texts(mapping: Any) -> dict[str, str]:
    return {str(key): _text(value) for key, value in _of(dict, mapping).items()}
