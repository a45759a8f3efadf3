"""Reading MCP servers from JSON files: the project's, the user's, a plugin's and a skill's."""

import os

from handrail.config.context import LoadContext, Report
from handrail.config.documents import read_json
from handrail.config.mcp.legacy_toml import find_section, read_toml
from handrail.config.mcp.servers import parse_servers
from handrail.config.values import McpServer, Origin
from handrail.formats.nodes import EMPTY, Node

NO_SERVERS = "none of its servers is loaded"
_MOVE = "Move the servers to a plugin's .mcp.json (for the SDK) or ~/.openhands/mcp.json (the CLI)."


def project_servers(context: LoadContext, *, is_plugin: bool) -> list[McpServer]:
    """Read config.toml and .mcp.json. If the project `is_plugin`, .mcp.json is the plugin's."""
    servers, sources = [], context.runtime.mcp_sources
    toml = Origin(context.root / "config.toml", "project")
    if line := find_section(context, toml.path):
        if "config.toml" in sources:
            servers += read_toml(context.open(toml, NO_SERVERS), line)
        else:
            message = "Only OpenHands 0.x reads `[mcp]`, so these servers never start."
            context.diagnose("mcp-file-unread", toml.path, line, message, _MOVE)
    root = Origin(context.root / ".mcp.json", "project")
    if os.path.lexists(root.path) and not is_plugin:
        if "root" in sources:
            servers += read_servers(context.open(root, NO_SERVERS))
        else:
            message = "OpenHands does not read a project's .mcp.json, so its servers never start."
            context.diagnose("mcp-file-unread", root.path, 1, message, _MOVE)
    return servers


def user_servers(context: LoadContext) -> list[McpServer]:
    runtime = context.runtime
    path = context.in_home(".openhands/mcp.json", runtime.mcp_user_dir_variable)
    if not (context.user and "user" in runtime.mcp_sources and os.path.exists(path)):
        return []
    return read_servers(context.open(Origin(path, "user"), NO_SERVERS), wrapper_optional=True)


def read_servers(report: Report, *, wrapper_optional: bool = False) -> list[McpServer]:
    if not (root := read_json(report)):
        return []
    schemas = report.runtime.mcp_file_schemas
    if isinstance(root.value, dict) and not root.child("mcpServers"):
        if not any(each.child("command", "url") for each in root.items):
            misnamed = root.child("servers", "mcp_servers", "mcp")
            return _note_no_wrapper(root, report) if misnamed else []
        if not (wrapper_optional or report.runtime.forgiving):
            parse_servers(root, schemas[:1], report)  # OpenHands validates them, then ignores them
            return _note_no_wrapper(root, report)
    servers = parse_servers(root, schemas, report)
    return [] if report.rejection else servers


def frontmatter_servers(node: Node | None, report: Report, *, in_agent: bool) -> list[McpServer]:
    runtime = report.runtime
    schemas = runtime.mcp_agent_schemas if in_agent else runtime.mcp_skill_schemas
    if node and isinstance(node.value, dict):
        if node.value.get("mcpServers", ...) is None and schemas != ("fastmcp",):
            node = EMPTY
        elif schemas == ("fastmcp",) and not node.child("mcpServers"):
            # This schema finds unwrapped servers only if one of them looks like a server.
            node = node if any(each.child("command", "url") for each in node.items) else EMPTY
    return parse_servers(node, schemas, report) if node else []


def _note_no_wrapper(root: Node, report: Report) -> list[McpServer]:
    message = "The servers are not under `mcpServers`, so none of them is loaded."
    report.note("mcp-no-wrapper", root.line, message, 'Put them in {"mcpServers": {...}}.')
    return []
