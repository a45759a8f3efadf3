"""The question whether the project is trusted, and its answer."""

from dataclasses import dataclass, replace

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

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


def trust_question(site: Site, project: Project) -> TrustQuestion | None:
    project = replace(project, uses_setup=site.options.setup)
    if site.trust or not trust.has_question(project):
        return None
    return TrustQuestion(trust.entries(project), trust.is_blocked(project), trust.summary(project))


async def _trust(request: Request) -> Response:
    shown = (await read_form(request))["shown"]
    site = get_site(request)
    project = site.load_project()
    if question := trust_question(site, project):
        if question.summary != shown:
            raise HandrailError("The list has changed since it was shown. Reload, and read it.")
        trust.grant(project)
    return success("")


ROUTES = [Route("/trust", _trust, methods=["POST"])]
