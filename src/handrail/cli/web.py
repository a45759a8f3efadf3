"""`handrail web`: serve the local web page."""

from pathlib import Path
from typing import Any

import click

from handrail.cli._log_options import log_option
from handrail.cli._options import agent_options, replay_option


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="0 takes any that is free."
)
@click.option("--no-open", is_flag=True, help="Print the address, and open no browser.")
@click.option("--read-only", is_flag=True, help="Leave out Chat, and change nothing.")
@agent_options
@replay_option(type=click.Path(exists=True, dir_okay=False, path_type=Path))
@log_option
def command(port: int | None, no_open: bool, read_only: bool, log: str, **options: Any) -> None:
    """Open a local page: talk to the agent, see what loads, review what it did.

    \b
    Examples:
      handrail web
      handrail web --read-only --port 9000 --no-open
    """
    from handrail.agent.options import ConversationOptions
    from handrail.web.server import serve
    from handrail.web.site import Site

    site = Site(ConversationOptions(project=Path.cwd(), **options), log, read_only)
    serve(site, port, open_browser=not no_open)
