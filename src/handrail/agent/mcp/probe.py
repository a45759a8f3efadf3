"""Finding a project's MCP servers, and testing them outside a conversation."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace

from handrail.agent.mcp.pool import McpPool
from handrail.agent.mcp.values import ServerStatus
from handrail.config.values import McpServer, Project
from handrail.credentials.environment import child_environment
from handrail.errors import HandrailError
from handrail.hooks.trust import untrusted
from handrail.process.reaper import ProcessReaper

TIMEOUT = 30  # seconds


def all_servers(project: Project) -> list[McpServer]:
    """Return the project's servers, including disabled ones and those of sub-agents."""
    of_agents = (server for agent in project.agents for server in agent.mcp_servers)
    return [*project.mcp_servers, *of_agents, *project.disabled_servers]


def find_server(project: Project, name: str) -> McpServer:
    return servers_named(project, name)[0]


def servers_named(project: Project, name: str) -> list[McpServer]:
    """Return the servers with a name, or raise. Sub-agents may each have their own."""
    servers = all_servers(project)
    if found := [server for server in servers if server.name == name]:
        return found
    others = f" There are: {', '.join(server.name for server in servers)}." if servers else ""
    raise HandrailError(f"There is no MCP server {name}.{others}")


async def probe_servers(
    project: Project, servers: Sequence[McpServer], *, trust: bool = False
) -> list[ServerStatus]:
    """Connect to each server, list its tools and disconnect. Untrusted ones are not started."""
    withheld = set() if trust else {(item.what, item.origin) for item in untrusted(project)}
    reaper = ProcessReaper()
    environment = {**child_environment(os.environ), reaper.marker_variable: "1"}

    async def probe(server: McpServer) -> ServerStatus:
        if not server.enabled:
            return ServerStatus(server.name, server.transport, "disabled")
        if (f"MCP server {server.name}", server.origin) in withheld:
            advice = "not started; pass --trust, or run `handrail trust`"
            return ServerStatus(server.name, server.transport, "untrusted", problem=advice)
        pool = McpPool(project.root, environment, notify=lambda _: None, reserved=())
        try:
            await pool.wait_until_ready([server], TIMEOUT)
            [status] = pool.statuses()
        finally:
            await pool.close()
        if status.state == "connecting":
            return replace(status, state="failed", problem=f"silent for {TIMEOUT} s")
        return status

    reaper.start_watchdog()
    try:
        return await asyncio.gather(*map(probe, servers))
    finally:
        await asyncio.to_thread(reaper.kill_all)
