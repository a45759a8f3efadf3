"""The output of `handrail mcp list`: servers and their states, without secrets."""

import textwrap
from collections.abc import Sequence
from typing import Any

from handrail.agent.mcp.values import ServerStatus
from handrail.config.context import label
from handrail.config.values import McpServer, Project
from handrail.credentials.masking import mask_command
from handrail.text import one_line

_WRAPPER = textwrap.TextWrapper(96, break_on_hyphens=False)


def as_json(project: Project, statuses: Sequence[tuple[McpServer, ServerStatus]]) -> dict[str, Any]:
    servers = [
        {
            "name": server.name,
            "transport": server.transport,
            "target": mask_command(server.target),
            "scope": server.origin.scope,
            "path": label(server.origin.path, project.root),
            "state": status.state,
            "problem": status.problem,
            "tools": status.tools,
            "prompts": [prompt.command for prompt in status.prompts],
            "warnings": status.warnings,
        }
        for server, status in statuses
    ]
    return {"servers": servers}


def as_text(project: Project, statuses: Sequence[tuple[McpServer, ServerStatus]]) -> str:
    lines = []
    for server, status in statuses:
        source = label(server.origin.path, project.root)
        lines += [
            f"{server.name}: {status.summary}",
            f"  {server.transport} {mask_command(server.target)} ({source})",
            *(f"  {line}" for line in _WRAPPER.wrap(", ".join(status.tools))),
            *(f"  /{prompt.command} {prompt.hint}".rstrip() for prompt in status.prompts),
            *(f"  warning: {warning}" for warning in status.warnings),
        ]
    return "\n".join(map(one_line, lines)) or "No MCP servers. Add one with `handrail mcp add`."


def warnings(project: Project) -> list[str]:
    """Return what is wrong with the MCP files, since a skipped server is in no list."""
    return [
        one_line(f"{label(each.path, project.root)}:{each.line}: {each.message} {each.fix}")
        for each in project.diagnostics
        if each.code.startswith("mcp-") or each.path.name.endswith("mcp.json")
    ]
