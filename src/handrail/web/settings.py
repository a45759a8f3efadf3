"""The forms that change settings: the model, and trust in the project."""

import os
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from handrail.agent.models import choice
from handrail.config.loader import load_project
from handrail.config.values import Project
from handrail.errors import HandrailError
from handrail.hooks import trust
from handrail.web.pages import read_form, success
from handrail.web.site import Site, get_site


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


ROUTES = [
    Route("/trust", _trust, methods=["POST"]),
    Route("/model", _choose_model, methods=["POST"]),
]
