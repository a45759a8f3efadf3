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
from handrail.web.pages import read_form, success
from handrail.web.site import get_site


def offer(root: Path) -> tuple[str, str]:
    """Return the diff of the repairs, and the digest that an answer must come back with."""
    changes = diff(_plan(root))
    return changes, digest(changes)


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
