"""The settings of one web server: its project, log, model and permissions."""

from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request


@dataclass(frozen=True, slots=True)
class Site:
    root: Path
    log: str
    read_only: bool = False
    trust: bool = False  # for as long as the server runs
    pass_env: tuple[str, ...] = ()
    model: str | None = None
    base_url: str | None = None
    replay: Path | None = None


def get_site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site
