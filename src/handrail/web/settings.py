"""The forms that change settings: the model, trust in the project, and MCP servers."""

import os
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.agent.mcp import editing, probe
from handrail.agent.models import choice
from handrail.config.loader import load_project
from handrail.config.values import Project
from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.hooks import trust
from handrail.web.pages import read_form, success
from handrail.web.site import Site, get_site

_SERVER_ADVICE = {
    "untrusted": "It was not started, because the project is not trusted yet.",
    "needs_login": "It wants a login. Run `handrail mcp login {name}` in a terminal.",
}


@dataclass(frozen=True, slots=True)
class TrustQuestion:
    entries: list[trust.Entry]
    required: bool  # nothing runs without a yes
    summary: str  # posted back with the answer, which counts only for the list that was shown


def model_state(site: Site) -> tuple[str | None, str]:
    """Return the model's name, or None and the error in the configured model, if any."""
    if site.replay:
        return "replay", ""
    try:
        chosen = choice.choose_model(site.model, site.base_url, environment=os.environ)
        return choice.resolve_endpoint(chosen, os.environ).label, ""
    except choice.NoModelError:
        return None, ""
    except HandrailError as error:
        return None, str(error)


def trust_question(site: Site, project: Project) -> TrustQuestion | None:
    if site.trust or not trust.has_question(project):
        return None
    return TrustQuestion(trust.entries(project), trust.is_blocked(project), trust.summary(project))


async def _trust(request: Request) -> Response:
    shown = (await read_form(request))["shown"]
    site = get_site(request)
    project = load_project(site.root)
    if question := trust_question(site, project):
        if question.summary != shown:
            raise HandrailError("The list has changed since it was shown. Reload, and read it.")
        trust.grant(project)
    return success("")


async def _choose_model(request: Request) -> Response:
    form = await read_form(request)
    if not (model := form["model"].strip()):
        raise HandrailError("Name a model, such as anthropic/claude-sonnet-5-5.")
    base_url, api_key = form["base_url"].strip(), form["api_key"].strip()
    chosen = choice.ModelChoice(model, base_url=base_url or None, api_key=api_key or None)
    choice.resolve_endpoint(chosen, os.environ)  # raises if the choice cannot work
    choice.save_choice(chosen)
    return success("/chat")


async def _add_server(request: Request) -> Response:
    form = await read_form(request)
    name, env, headers = form["name"].strip(), _lines(form["env"]), _lines(form["headers"])
    entry = editing.new_entry([form["target"]], env=env, headers=headers)
    apply(editing.plan_add(get_site(request).root, name, entry, _level(form["level"])))
    return success("")


async def _remove_server(request: Request) -> Response:
    form = await read_form(request)
    apply(editing.plan_remove(get_site(request).root, form["name"], _level(form["level"])))
    return success("")


async def _test_server(request: Request) -> Response:
    name, site = (await read_form(request))["name"], get_site(request)
    project = load_project(site.root, trust=site.trust)
    server = probe.find_server(project, name)
    [status] = await probe.probe_servers(project, [server], trust=site.trust)
    if status.state in _SERVER_ADVICE:
        raise HandrailError(_SERVER_ADVICE[status.state].format(name=name))
    if status.state != "ready":
        raise HandrailError(status.summary)
    return JSONResponse({"message": f"It works, with {status.summary}: {', '.join(status.tools)}"})


def _level(name: str) -> editing.Level:
    return "user" if name == "user" else "project"


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


ROUTES = [
    Route("/trust", _trust, methods=["POST"]),
    Route("/model", _choose_model, methods=["POST"]),
    Route("/mcp/add", _add_server, methods=["POST"]),
    Route("/mcp/remove", _remove_server, methods=["POST"]),
    Route("/mcp/test", _test_server, methods=["POST"]),
]
