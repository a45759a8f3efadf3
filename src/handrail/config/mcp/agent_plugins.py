"""Reading an Agent Plugins package's mcp.json, which is strict and ignores the environment."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from handrail.config.context import Report
from handrail.config.documents import read_json
from handrail.config.field_rules import NON_EMPTY, STRINGS, TEXT, TEXT_MAP, Problem, broken_rule
from handrail.config.mcp.schemas import Entry
from handrail.config.mcp.servers import build_server, report_invalid
from handrail.config.reader import real_path
from handrail.config.values import McpServer

SCHEMA = "https://agent-plugins.org/schemas/1.0.0/mcp.schema.json"
_FIELDS = {
    "stdio": {"command": NON_EMPTY, "args": STRINGS, "env": TEXT_MAP, "cwd": TEXT, "type": TEXT},
    "streamable-http": {"url": NON_EMPTY, "headers": TEXT_MAP, "type": TEXT},
}
_FOLDER = re.compile(r"\$\{(PLUGIN_ROOT|PLUGIN_DATA)\}")
_CWD = re.compile(rf"\./|{_FOLDER.pattern}(?:/|$)")
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+\n[\t -~]*", re.ASCII)
_CLIENT_HEADERS = re.compile(
    r"accept|(proxy-)?connection|content-(length|type)|host|keep-alive|last-event-id"
    r"|mcp-(protocol-version|session-id)|te|trailer|transfer-encoding|upgrade",
    re.IGNORECASE,
)


def read_portable(report: Report, root: Path) -> list[McpServer]:
    if not (document := read_json(report, allow_bom=True)):
        return []
    top = document.value if isinstance(document.value, dict) else {}
    only_these = top.keys() == {"$schema", "mcpServers"}
    if not (only_these and top["$schema"] == SCHEMA and isinstance(top["mcpServers"], dict)):
        cause = "The file must hold `$schema`, `mcpServers` and nothing else"
        report.reject("mcp-invalid", document.line, cause, f"Its `$schema` is {SCHEMA}.")
        return []
    folders = {"PLUGIN_ROOT": root, "PLUGIN_DATA": _data_folder(root, report)}
    servers = []
    for name, node in document.children["mcpServers"].children.items():
        try:
            settings = _settings(node.value, folders)
        except ValueError as error:
            report_invalid(name, node, Problem("", str(error)), report, skip=True)
        else:
            servers.append(build_server(name, report.at(node.line), settings, settings))
    return servers


def _data_folder(root: Path, report: Report) -> Path:
    from hashlib import sha256  # slow to import, and few plugins get this far

    digest = sha256(bytes(root)).hexdigest()[:16]
    name = re.sub(r"[^a-zA-Z0-9_]+", "-", root.name.removesuffix(".git")).strip("-")[:32]
    return report.context.in_home(f".openhands/plugin-data/{name or 'repo'}-{digest}")


def _settings(entry: Any, folders: dict[str, Path]) -> dict[str, Any]:
    """Return a server's settings, or raise ValueError with a clause that says what is wrong."""
    if not isinstance(entry, dict) or not (rules := _FIELDS.get(str(entry.get("type")))):
        raise ValueError("`type` must be `stdio` or `streamable-http`")
    if unknown := sorted(entry.keys() - rules.keys()):
        raise ValueError(f"`{unknown[0]}` is not one of its fields")
    required = next(iter(rules))
    if found := broken_rule({required: None, **entry}, rules):
        raise ValueError(found.cause)
    return _stdio_settings(entry, folders) if entry["type"] == "stdio" else _http_settings(entry)


def _stdio_settings(entry: Entry, folders: dict[str, Path]) -> dict[str, Any]:
    def fill(text: str) -> str:
        return _FOLDER.sub(lambda match: str(folders[match[1]]), text)

    root, command, cwd = folders["PLUGIN_ROOT"], entry["command"], entry.get("cwd", "./")
    if command.startswith("./"):
        command = _require_inside(root / command, root, "command")
    elif "/" in command or "\\" in command:
        raise ValueError("`command` must be a bare name or start with `./`")
    if not (start := _CWD.match(cwd)):
        raise ValueError("`cwd` must start with `./`, `${PLUGIN_ROOT}` or `${PLUGIN_DATA}`")
    env = {name: fill(value) for name, value in entry.get("env", {}).items()}
    if env.keys() & folders:
        raise ValueError("`env` cannot set PLUGIN_ROOT or PLUGIN_DATA")
    return {
        "transport": "stdio",
        "command": command,
        "args": [fill(argument) for argument in entry.get("args", ())],
        "env": env | {name: str(folder) for name, folder in folders.items()},
        "cwd": _require_inside(root / fill(cwd), folders.get(start[1], root), "cwd"),
    }


def _require_inside(path: Path, folder: Path, field: str) -> str:
    if not real_path(path).is_relative_to(real_path(folder)):
        raise ValueError(f"`{field}` leads out of the plugin")
    return str(real_path(path))


def _http_settings(entry: Entry) -> dict[str, Any]:
    url, headers = urlsplit(entry["url"]), entry.get("headers", {})
    if not url.hostname or "@" in url.netloc or "#" in entry["url"]:
        raise ValueError("`url` must have a host, and no user name or fragment")
    if url.scheme != "https" and not (url.scheme == "http" and _is_loopback(url.hostname)):
        raise ValueError("`url` must use https, unless the host is this machine")
    distinct = len(set(map(str.lower, headers))) == len(headers)
    if not distinct or not all(_HEADER.fullmatch("\n".join(pair)) for pair in headers.items()):
        raise ValueError("`headers` must be valid in HTTP, each named once")
    kept = {name: value for name, value in headers.items() if not _CLIENT_HEADERS.fullmatch(name)}
    return {"transport": entry["type"], "url": entry["url"], "headers": kept}


def _is_loopback(host: str) -> bool:
    from ipaddress import ip_address

    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
