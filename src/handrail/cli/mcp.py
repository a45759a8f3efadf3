"""`handrail mcp`: add, remove, list and log in to MCP servers."""

import asyncio
import sys
from pathlib import Path
from typing import Any

import click

from handrail.agent.mcp import editing
from handrail.cli._options import LEVELS, dry_run_option, echo_report, format_option, level_option
from handrail.config.loader import load_project
from handrail.edits import Plan, apply, diff
from handrail.text import one_line

_TRANSPORTS = click.Choice(["stdio", "http", "sse"])
_LEVEL_HELP = "The project's .mcp.json, or the user's ~/.openhands/mcp.json."


@click.group()
def command() -> None:
    """Add, try and remove MCP servers, and log in to them.

    \b
    Example:
      handrail mcp add docs https://example.com/mcp
      handrail mcp list
    """


@command.command()
@click.argument("name")
@click.argument("target", metavar="URL | -- COMMAND...", nargs=-1)
@click.option("--transport", type=_TRANSPORTS, help="Usually plain from the URL or command.")
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="A variable for the command.")
@click.option(
    "--header", "headers", metavar="'NAME: VALUE'", multiple=True, help="A header for the URL."
)
@click.option("--auth", type=click.Choice(["oauth"]), help="Tell OpenHands too to use OAuth.")
@click.option("--timeout", type=int, metavar="SECONDS", help="For each tool call, 1 to 3600.")
@level_option(help=_LEVEL_HELP)
@dry_run_option
def add(name: str, auth: str | None, level: editing.Level, dry_run: bool, **server: Any) -> None:
    """Add a server. Nothing is started.

    Write a secret as '${NAME}', and it is read from the environment at each start.

    \b
    Examples:
      handrail mcp add fetch -- uvx mcp-server-fetch
      handrail mcp add docs https://example.com/mcp --header 'X-Api-Key: ${DOCS_KEY}'
    """
    entry = editing.new_entry(**server, oauth=bool(auth))
    plan = editing.plan_add(Path.cwd(), name, entry, level)
    _write(plan, dry_run, f"Added {name} to", " Try it with `handrail mcp list`.")
    if level == "project":
        advice = "Before you commit it, write '${NAME}' in its place, or use --level user."
        for secret in editing.literal_secrets(entry):
            click.echo(f"warning: .mcp.json holds the value of {secret}. {advice}", err=True)


@command.command()
@click.argument("name")
@click.option("--level", type=LEVELS, help=f"{_LEVEL_HELP} Default: wherever it is.")
@dry_run_option
def remove(name: str, level: editing.Level | None, dry_run: bool) -> None:
    """Remove a server.

    \b
    Example:
      handrail mcp remove docs
    """
    _write(editing.plan_remove(Path.cwd(), name, level), dry_run, f"Removed {name} from")


@command.command("list")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--trust", is_flag=True, help="Start the project's own commands, this once.")
@format_option
def list_(names: tuple[str, ...], trust: bool, output_format: str) -> None:
    """Connect to each server, and show its tools or what is wrong.

    Exits with 1 if a server fails or wants a login.

    \b
    Example:
      handrail mcp list --format json
    """
    from handrail.agent.mcp import listing, probe

    project = load_project(Path.cwd(), trust=trust)
    named = [server for name in names for server in probe.servers_named(project, name)]
    servers = named or probe.all_servers(project)
    for warning in listing.warnings(project):
        click.echo(f"warning: {warning}", err=True)
    statuses = asyncio.run(probe.probe_servers(project, servers, trust=trust))
    results = list(zip(servers, statuses, strict=True))
    echo_report(output_format, listing.as_json(project, results), listing.as_text(project, results))
    sys.exit(1 if any(status.state in ("failed", "needs_login") for status in statuses) else 0)


@command.command()
@click.argument("name")
@click.option("--scope", multiple=True, help="Ask for this beyond what the server suggests.")
def login(name: str, scope: tuple[str, ...]) -> None:
    """Log in to a server with OAuth, in the browser.

    \b
    Example:
      handrail mcp login docs
    """
    from handrail.agent.mcp.probe import find_server
    from handrail.agent.mcp.wire.oauth import log_in

    asyncio.run(log_in(find_server(load_project(Path.cwd()), name), scope))
    click.echo(f"Logged in to {one_line(name)}.")


@command.command()
@click.argument("name")
def logout(name: str) -> None:
    """Delete and revoke a server's OAuth tokens.

    \b
    Example:
      handrail mcp logout docs
    """
    from handrail.agent.mcp.probe import find_server
    from handrail.agent.mcp.wire.oauth import log_out

    had_tokens = asyncio.run(log_out(find_server(load_project(Path.cwd()), name)))
    click.echo(f"Logged out of {one_line(name)}." if had_tokens else "You were not logged in.")


def _write(plan: Plan, dry_run: bool, done: str, next_step: str = "") -> None:
    if dry_run:
        return click.echo(diff(plan), nl=False)
    [change] = plan.changes
    apply(plan)
    click.echo(one_line(f"{done} {change.path}.{next_step}"))
