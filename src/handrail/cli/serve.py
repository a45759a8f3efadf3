"""`handrail serve`: run the agent for OpenHands' remote clients."""

from pathlib import Path
from typing import Any

import click

from handrail.cli._options import agent_options, replay_option


@click.command()
@click.option(
    "--root",
    required=True,
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The folder that holds every workspace.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    metavar="N",
    help="0 takes any that is free.",
)
@click.option(
    "--max-runs",
    type=click.IntRange(1),
    default=64,
    show_default=True,
    metavar="N",
    help="How many conversations may run at once, and how many commands.",
)
@agent_options
@replay_option(type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(root: Path, host: str, port: int, max_runs: int, **options: Any) -> None:
    """Serve the agent to a team's programs, in OpenHands' server protocol.

    Clients need the key in HANDRAIL_SERVER_KEY. If that is not set, one is made and printed.
    --trust covers every project under the root, and all hooks and plugins that clients send.

    \b
    Examples:
      handrail serve --root /srv/workspaces
      handrail serve --root . --port 9000 --network
    """
    from handrail.agent.options import ConversationOptions
    from handrail.server.app import serve

    serve(ConversationOptions(project=root, **options), host, port, max_runs)
