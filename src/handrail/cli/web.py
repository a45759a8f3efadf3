"""`handrail web`: serve the local web page."""

from pathlib import Path
from typing import Any

import click

from handrail.cli._log_options import log_option
from handrail.cli._options import (
    base_url_option,
    env_option,
    model_option,
    replay_option,
    trust_option,
)


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="0 takes any that is free."
)
@click.option("--no-open", is_flag=True, help="Print the address, and open no browser.")
@click.option("--read-only", is_flag=True, help="Leave out Chat, and change nothing.")
@trust_option
@env_option
@model_option
@base_url_option
@replay_option(type=click.Path(exists=True, dir_okay=False, path_type=Path))
@log_option
def command(port: int | None, no_open: bool, **options: Any) -> None:
    """Open a local page: talk to the agent, see what loads, review what it did.

    \b
    Examples:
      handrail web
      handrail web --read-only --port 9000 --no-open
    """
    from handrail.web.server import serve
    from handrail.web.site import Site

    serve(Site(Path.cwd(), **options), port, open_browser=not no_open)
