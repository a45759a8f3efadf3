"""Offer the repairs of `handrail check --fix`, and apply them as they were shown."""

from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from handrail.audit.progress import digest
from handrail.check.fix import plan_repairs
from handrail.check.settings import read_settings
from handrail.edits import Plan, apply, diff
from handrail.errors import HandrailError
from handrail.web.pages import page, read_form, success
from handrail.web.site import get_site


def show_repairs(request: Request) -> Response:
    """Show the diff. It takes as long again as the page, which therefore asks for it afterwards."""
    changes = diff(_plan(get_site(request).root))
    return page(request, "repairs.html", changes=changes, shown=digest(changes))


def _plan(root: Path) -> Plan:
    return plan_repairs(root, read_settings(root))


async def _repair(request: Request) -> Response:
    shown = (await read_form(request))["shown"]
    plan = await run_in_threadpool(_plan, get_site(request).root)
    if digest(diff(plan)) != shown:
        raise HandrailError("The files have changed since this was shown. Reload, and read it.")
    apply(plan)
    return success("")


ROUTES = [Route("/repair", _repair, methods=["POST"])]
