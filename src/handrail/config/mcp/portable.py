"""The mcp.json of an Agent Plugins package: stricter, and blind to the environment."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from handrail.config.context import Report
from handrail.config.documents import read_json
from handrail.config.mcp.schemas import FILLED, STRINGS, TEXT, TEXT_MAP, Entry, broken_rule
from handrail.config.mcp.servers import build, refuse
from handrail.config.reader import real
from handrail.config.values import McpServer

SCHEMA = "https://agent-plugins.org/schemas/1.0.0/mcp.schema.json"
_FIELDS = {
    "stdio": {"command": FILLED, "args": STRINGS, "env": TEXT_MAP, "cwd": TEXT, "type": TEXT},
    "streamable-http": {"url": FILLED, "headers": TEXT_MAP, "type": TEXT},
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
    match document.value:
        case {"$schema": schema, "mcpServers": dict(), **rest} if schema == SCHEMA and not rest:
            pass
        case _:
            cause = "The file must hold `$schema`, `mcpServers` and nothing else"
            report.reject("mcp-invalid", document.line, cause, f"Its `$schema` is {SCHEMA}.")
            return []
    folders = {"PLUGIN_ROOT": root, "PLUGIN_DATA": _data_folder(root, report)}
    servers = []
    for name, node in document.children["mcpServers"].children.items():
        try:
            settings = _settings(node.value, folders)
        except ValueError as error:
            refuse(name, node, ("", str(error)), report, alone=True)
        else:
            servers.append(build(name, report.at(node.line), settings, settings))
    return servers


def _data_folder(root: Path, report: Report) -> Path:
    from hashlib import sha256  # slow to import, and few plugins get this far

    digest = sha256(bytes(root)).hexdigest()[:16]
    name = re.sub(r"[^a-zA-Z0-9_]+", "-", root.name.removesuffix(".git")).strip("-")[:32]
    return report.loading.in_home(f".openhands/plugin-data/{name or 'repo'}-{digest}")


def _settings(entry: Any, folders: dict[str, Path]) -> dict[str, Any]:
    """Raises ValueError with a clause on what is wrong."""
    if not isinstance(entry, dict) or not (rules := _FIELDS.get(str(entry.get("type")))):
        raise ValueError("`type` must be `stdio` or `streamable-http`")
    if unknown := sorted(entry.keys() - rules.keys()):
        raise ValueError(f"`{unknown[0]}` is not one of its fields")
    required = next(iter(rules))
    if found := broken_rule({required: None, **entry}, rules):
        raise ValueError(found[1])
    return _local(entry, folders) if entry["type"] == "stdio" else _remote(entry)


def _local(entry: Entry, folders: dict[str, Path]) -> dict[str, Any]:
    def fill(text: str) -> str:
        return _FOLDER.sub(lambda match: str(folders[match[1]]), text)

    root, command, cwd = folders["PLUGIN_ROOT"], entry["command"], entry.get("cwd", "./")
    if command.startswith("./"):
        command = _inside(root / command, root, "command")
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
        "cwd": _inside(root / fill(cwd), folders.get(start[1], root), "cwd"),
    }


def _inside(path: Path, folder: Path, field: str) -> str:
    if not real(path).is_relative_to(real(folder)):
        raise ValueError(f"`{field}` leads out of the plugin")
    return str(real(path))


def _remote(entry: Entry) -> dict[str, Any]:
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
