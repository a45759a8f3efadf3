"""Read MCP servers, converting them to the one form that every OpenHands runtime accepts."""

import json
import math
import re

from handrail.config.loader import load_project
from handrail.config.mcp.schemas import find_problem
from handrail.config.scalars import as_float
from handrail.config.values import McpServer
from handrail.errors import HandrailError
from handrail.ship.bundle import Bundle, Item, Json, Server

_SUPPORTED_KEYS = ("command", "args", "env", "cwd", "url", "headers", "timeout")
_CONVERTED_KEYS = ("transport", "type", "api_key", "enabled", "disabled")
_TRANSPORTS = {"shttp": "http", "streamable-http": "http", "streamableHttp": "http"}
_VARIABLES = (
    (r"\$\{env:(\w+)\}", r"${\1}"),
    (r"\$\{(?:workspaceFolder|CLAUDE_PROJECT_DIR)(?::-[^}]*)?\}", "."),
    (r"\$\{userHome\}", "${HOME}"),
    (r"\$\{(?:CLAUDE_PLUGIN|CURSOR_PLUGIN|SKILL)_ROOT(?::-[^}]*)?\}", "${PLUGIN_ROOT}"),
    (r"\$\{(?:pathSeparator|/)\}", "/"),
)
# Another tool's variable, or what is no name of a variable: `user_config.key`, `input:key`.
_UNSET = re.compile(r"\$\{((?:CLAUDE_|CURSOR_|workspaceFolder)\w*|\w+[.:]\w[\w.-]*)\}")


def read_servers_file(bundle: Bundle, source: str) -> None:
    if bundle.folder.has(source):
        with bundle.track_entries(source, "MCP servers"):
            document = bundle.folder.json(source)
            read_servers(bundle, source, document.get("mcpServers", document))
            for key in document if "mcpServers" in document else ():
                if key not in ("mcpServers", "$schema"):
                    bundle.skip(f"{source}#{key}", "setting", "only `mcpServers` is read")


def read_servers(bundle: Bundle, source: str, table: object) -> None:
    if not isinstance(table, dict):
        raise HandrailError(f"the MCP servers in {source} must be an object")
    for name, entry in table.items():
        with bundle.track(f"{source}#{name}", "MCP server") as item:
            _read_server(bundle, item, name, entry)


def read_toml_servers(bundle: Bundle) -> list[McpServer]:
    """Read the `[mcp]` section of config.toml, and return the servers that were converted."""
    path = bundle.folder.root / "config.toml"
    if not path.is_file() or bundle.folder.leaves_out("config.toml"):
        return []
    project = load_project(bundle.folder.root, user=False, resources=False)
    taken = []
    for server in (each for each in project.mcp_servers if each.origin.path == path):
        with bundle.track(f"config.toml#{server.name}", "MCP server") as item:
            bundle.folder.text("config.toml")  # raises for bytes that the loader has replaced
            _read_server(bundle, item, server.name, dict(server.declared))
            if item.content:
                taken.append(server)
    for found in project.diagnostics:
        if found.path == path:
            source = f"config.toml#line {found.line}"
            bundle.items.append(Item(source, "MCP server", reason=found.message, failed=True))
    return taken


def _read_server(bundle: Bundle, item: Item, name: str, entry: object) -> None:
    item.name = name
    if not isinstance(entry, dict):
        raise HandrailError("it is not an object")
    if entry.get("disabled") or entry.get("enabled") is False:
        item.skip("it is switched off")
        return
    settings = _convert_settings(item, entry)
    if bundle.dialect and "timeout" in settings:
        milliseconds = as_float(settings.pop("timeout")) or 0
        if 1000 <= milliseconds < math.inf:  # Claude Code ignores less
            settings["timeout"] = math.ceil(milliseconds / 1000)
            item.note(f"`timeout` is {settings['timeout']}, in seconds")
        else:
            item.note("does without `timeout`, which is not 1000 milliseconds or more")
    if found := find_problem(settings, "sdk") or find_problem(settings, "fastmcp"):
        raise HandrailError(found[1])
    earlier = next((each for each, _ in bundle.contents(Server) if each.name == name), None)
    if not earlier:
        item.content = Server(settings)
    elif earlier.content == Server(settings):
        item.changes.append(f"the same as {earlier.source}")
    else:
        item.skip(f"{earlier.source} has the same name")


def _convert_settings(item: Item, entry: Json) -> Json:
    kept = {key: entry[key] for key in _SUPPORTED_KEYS if entry.get(key) not in (None, {}, [])}
    text = json.dumps(kept)
    for pattern, replacement in _VARIABLES:
        text = re.sub(pattern, replacement, text)
    item.note_unread(dict.fromkeys(_UNSET.findall(text)), "OpenHands does not set")
    settings: Json = json.loads(text)
    if isinstance(env := settings.get("env"), dict):
        env |= {key: json.dumps(value) for key, value in env.items() if not isinstance(value, str)}
    transport = str(entry.get("transport") or entry.get("type") or "stdio")
    if transport != "stdio":
        settings["transport"] = _TRANSPORTS.get(transport, transport)
    if entry.get("api_key") and isinstance(headers := settings.setdefault("headers", {}), dict):
        headers.setdefault("Authorization", f"Bearer {entry['api_key']}")
        item.changes.append("`api_key` is sent as a header")
    item.note_unread(key for key in entry if key not in (*_SUPPORTED_KEYS, *_CONVERTED_KEYS))
    return settings
