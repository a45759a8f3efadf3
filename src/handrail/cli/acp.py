"""`handrail acp`: serve the agent over the Agent Client Protocol."""

from typing import Any

import click

from handrail.cli import run

_RUN_OPTIONS = (
    *("trust", "setup", "sandbox", "network", "pass_env", "model", "base_url", "effort"),
    *("replay", "approvals", "max_steps", "max_cost", "condense_at", "override_with_envs"),
)


@click.command(params=[option for option in run.command.params if option.name in _RUN_OPTIONS])
def command(**options: Any) -> None:
    """Serve the agent to an editor, or to another agent, over the Agent Client Protocol.

    The client starts this command and speaks JSON-RPC on its stdin and stdout.

    \b
    Example, in Zed's settings.json:
      "agent_servers": {
        "Handrail": {"type": "custom", "command": "handrail", "args": ["acp"]}
      }
    """
    from handrail.acp.server import serve

    serve({**options, "approvals": options["approvals"] or "always"})
