"""The routes that add, test and remove MCP servers, as `handrail mcp` does."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.agent.mcp import editing, probe
from handrail.config.loader import load_project
from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.web.pages import read_form, success
from handrail.web.site import get_site

_ADVICE = {
    "untrusted": "It was not started, because the project is not trusted yet.",
    "needs_login": "It wants a login. Run `handrail mcp login {name}` in a terminal.",
}


async def _add(request: Request) -> Response:
    form = await read_form(request)
    name, env, headers = form["name"].strip(), _lines(form["env"]), _lines(form["headers"])
    entry = editing.new_entry([form["target"]], env=env, headers=headers)
    apply(editing.plan_add(get_site(request).root, name, entry, _level(form["level"])))
    return success("")


async def _remove(request: Request) -> Response:
    form = await read_form(request)
    apply(editing.plan_remove(get_site(request).root, form["name"], _level(form["level"])))
    return success("")


async def _test(request: Request) -> Response:
    name, site = (await read_form(request))["name"], get_site(request)
    project = load_project(site.root)
    [status] = await probe.probe_servers(
        project, [probe.find_server(project, name)], trust=site.trust
    )
    if status.state in _ADVICE:
        raise HandrailError(_ADVICE[status.state].format(name=name))
    if status.state != "ready":
        raise HandrailError(status.summary)
    return JSONResponse({"message": f"It works, with {status.summary}: {', '.join(status.tools)}"})


def _level(name: str) -> editing.Level:
    return "user" if name == "user" else "project"


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


ROUTES = [
    Route("/mcp/add", _add, methods=["POST"]),
    Route("/mcp/remove", _remove, methods=["POST"]),
    Route("/mcp/test", _test, methods=["POST"]),
]
