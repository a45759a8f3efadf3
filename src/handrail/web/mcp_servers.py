"""List, add, test and remove MCP servers. Names repeat, so a server is known by its file too."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.agent.mcp import editing, probe
from handrail.check.inspection import descriptions
from handrail.config.context import LoadContext, label
from handrail.config.links import Links
from handrail.config.mcp.files import project_servers, user_servers
from handrail.config.plugins.manifests import root_has_manifest
from handrail.config.runtimes import HANDRAIL
from handrail.config.values import McpServer, Project
from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.web.pages import read_form, success
from handrail.web.site import get_site

_ADVICE = {
    "untrusted": "It was not started, because the project is not trusted yet.",
    "needs_login": "It wants a login. Run `handrail mcp login {name}` in a terminal.",
}


class ServerRow(NamedTuple):
    name: str
    file: str
    target: str
    owner: str
    is_removable: bool
    is_testable: bool
    is_hidden: bool
    is_enabled: bool


def server_rows(project: Project) -> list[ServerRow]:
    in_force = probe.all_servers(project)
    return [
        ServerRow(
            server.name,
            label(server.origin.path, project.root),
            descriptions.server(server, project.root),
            _owner(server, project),
            editing.is_removable(server),
            _is_testable(server, project),
            server not in in_force,
            server.enabled,
        )
        for server in _servers(project)
    ]


def _servers(project: Project) -> list[McpServer]:
    """Return the servers in force, then those that a namesake hides."""
    context = LoadContext(project.root, HANDRAIL, environ=os.environ, links=Links(project.root))
    found = probe.all_servers(project)
    others = project_servers(context, is_plugin=root_has_manifest(context))
    others += [server for plugin in project.plugins for server in plugin.mcp_servers]
    others += [server for skill in project.skills for server in skill.mcp_servers]
    return found + [server for server in others + user_servers(context) if server not in found]


def _is_testable(server: McpServer, project: Project) -> bool:
    """A project's hidden server is on no list that the user trusts, so nothing may start it."""
    is_vetted = server.origin.scope == "user" or server in probe.all_servers(project)
    return server.enabled and is_vetted


def _owner(server: McpServer, project: Project) -> str:
    for kind, owners in (("sub-agent", project.agents), ("skill", project.skills)):
        for each in owners:
            if server in each.mcp_servers:
                return f"of the {kind} {each.name}"
    if server.origin.plugin:
        return f"of the plugin {server.origin.plugin}"
    return "yours" if server.origin.scope == "user" else "the project's"


def _chosen(project: Project, form: Mapping[str, str]) -> McpServer:
    for server in _servers(project):
        file = label(server.origin.path, project.root)
        if server.name == form["name"] and form["file"] in (file, ""):
            return server
    raise HandrailError(f"The server {form['name']} is no longer there. Reload the page.")


async def _add(request: Request) -> Response:
    form = await read_form(request)
    name, env, headers = form["name"].strip(), _lines(form["env"]), _lines(form["headers"])
    entry = editing.new_entry([form["target"]], env=env, headers=headers)
    level: editing.Level = "user" if form["level"] == "user" else "project"
    apply(editing.plan_add(get_site(request).root, name, entry, level))
    return success("")


async def _remove(request: Request) -> Response:
    form, site = await read_form(request), get_site(request)
    project = site.load_project()
    apply(editing.plan_remove_server(project.root, _chosen(project, form)))
    return success("")


async def _test(request: Request) -> Response:
    form, site = await read_form(request), get_site(request)
    project = site.load_project()
    if not _is_testable(server := _chosen(project, form), project):
        raise HandrailError("It was not started, because it is disabled or hidden by a namesake.")
    [status] = await probe.probe_servers(project, [server], trust=site.trust)
    if status.state in _ADVICE:
        raise HandrailError(_ADVICE[status.state].format(name=form["name"]))
    if status.state != "ready":
        raise HandrailError(status.summary)
    return JSONResponse({"message": f"It works, with {status.summary}: {', '.join(status.tools)}"})


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


ROUTES = [
    Route("/mcp/add", _add, methods=["POST"]),
    Route("/mcp/remove", _remove, methods=["POST"]),
    Route("/mcp/test", _test, methods=["POST"]),
]
