"""What must be settled before the agent can run: a model, and trust in the project."""

import os
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from handrail.agent.models.choice import ModelChoice, NoModelError, choose, endpoint, save_choice
from handrail.config.context import label
from handrail.config.executables import Executable
from handrail.config.loader import load_project
from handrail.config.values import Project
from handrail.errors import HandrailError
from handrail.hooks import trust
from handrail.web.forms import done, posted
from handrail.web.site import Site, site_of


@dataclass(frozen=True, slots=True)
class TrustQuestion:
    items: list[tuple[Executable, str, bool]]  # each with its file, and whether it is new
    summary: str  # comes back with the answer, which counts only for the list that was read


def model_state(site: Site) -> tuple[str | None, str]:
    """The model's name, or None and what is wrong with the one that was chosen."""
    try:
        return "replay" if site.replay else endpoint(
            choose(site.model, site.base_url, environment=os.environ), os.environ
        ).label, ""
    except NoModelError:
        return None, ""
    except HandrailError as error:
        return None, str(error)


def trust_question(site: Site, project: Project) -> TrustQuestion | None:
    if site.trust or not (new := trust.untrusted(project)):
        return None
    every = trust.needing_trust(project)
    items = [
        (each, label(each.origin.path, project.root), each in new and new != every)
        for each in every
    ]
    return TrustQuestion(items, trust.summary(project))


async def _trust(request: Request) -> Response:
    shown = (await posted(request))["shown"]
    site = site_of(request)
    project = load_project(site.root)
    if question := trust_question(site, project):
        if question.summary != shown:
            raise HandrailError("The list has changed since it was shown. Reload, and read it.")
        trust.grant(project)
    return done("")


async def _choose_model(request: Request) -> Response:
    form = await posted(request)
    if not (model := form["model"].strip()):
        raise HandrailError("Name a model, such as anthropic/claude-sonnet-5-5.")
    choice = ModelChoice(model, form["base_url"].strip() or None, form["api_key"].strip() or None)
    endpoint(choice, os.environ)  # refuses what could not work
    save_choice(choice)
    return done("/chat")


ROUTES = [
    Route("/trust", _trust, methods=["POST"]),
    Route("/model", _choose_model, methods=["POST"]),
]
