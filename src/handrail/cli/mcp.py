"""handrail mcp"""

import asyncio
import sys
from pathlib import Path

import click

from handrail.agent.mcp import editing
from handrail.cli._options import dry_run_option, echo_json, format_option
from handrail.config.loader import load_project
from handrail.credentials.redaction import redact
from handrail.edits import Plan, apply, diff
from handrail.text import one_line

_LEVELS = click.Choice(["project", "user"])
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
@click.option(
    "--transport",
    type=click.Choice(["stdio", "http", "sse"]),
    help="Usually plain from the URL or command.",
)
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="A variable for the command.")
@click.option("--header", metavar="'NAME: VALUE'", multiple=True, help="A header for the URL.")
@click.option("--auth", type=click.Choice(["oauth"]), help="Tell OpenHands too to use OAuth.")
@click.option("--timeout", type=int, metavar="SECONDS", help="For each tool call, 1 to 3600.")
@click.option("--level", type=_LEVELS, default="project", show_default=True, help=_LEVEL_HELP)
@dry_run_option
def add(
    name: str,
    target: tuple[str, ...],
    transport: str | None,
    env: tuple[str, ...],
    header: tuple[str, ...],
    auth: str | None,
    timeout: int | None,
    level: editing.Level,
    dry_run: bool,
) -> None:
    """Add a server. Nothing is started.

    Write a secret as '${NAME}', and it is read from the environment at each start.

    \b
    Examples:
      handrail mcp add fetch -- uvx mcp-server-fetch
      handrail mcp add docs https://example.com/mcp --header 'X-Api-Key: ${DOCS_KEY}'
    """
    entry = editing.new_entry(
        target, transport=transport, env=env, headers=header, timeout=timeout, oauth=bool(auth)
    )
    plan = editing.plan_add(Path.cwd(), name, entry, level)
    _carry_out(plan, dry_run, f"Added {name} to", " Try it with `handrail mcp list`.")
    for secret in editing.literal_secrets(entry) if level == "project" else ():
        advice = "Before you commit it, write '${NAME}' in its place, or use --level user."
        click.echo(f"warning: .mcp.json holds the value of {secret}. {advice}", err=True)


@command.command()
@click.argument("name")
@click.option("--level", type=_LEVELS, help=f"{_LEVEL_HELP} Default: wherever it is.")
@dry_run_option
def remove(name: str, level: editing.Level | None, dry_run: bool) -> None:
    """Remove a server.

    \b
    Example:
      handrail mcp remove docs
    """
    _carry_out(editing.plan_remove(Path.cwd(), name, level), dry_run, f"Removed {name} from")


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
    from handrail.agent.mcp import listing, survey

    project = load_project(Path.cwd())
    servers = [survey.find_server(project, name) for name in names] or survey.all_servers(project)
    for warning in listing.warnings(project):
        click.echo(f"warning: {warning}", err=True)
    statuses = asyncio.run(survey.survey(project, servers, trust=trust))
    surveyed = list(zip(servers, statuses, strict=True))
    if output_format == "json":
        echo_json(listing.as_json(project, surveyed))
    else:
        click.echo(listing.as_text(project, surveyed))
    sys.exit(any(status.state in ("failed", "needs_login") for status in statuses))


@command.command()
@click.argument("name")
@click.option("--scope", multiple=True, help="Ask for this beyond what the server suggests.")
def login(name: str, scope: tuple[str, ...]) -> None:
    """Log in to a server with OAuth, in the browser.

    \b
    Example:
      handrail mcp login docs
    """
    from handrail.agent.mcp.survey import find_server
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
    from handrail.agent.mcp.survey import find_server
    from handrail.agent.mcp.wire.oauth import log_out

    was_in = asyncio.run(log_out(find_server(load_project(Path.cwd()), name)))
    click.echo(f"Logged out of {one_line(name)}." if was_in else "You were not logged in.")


def _carry_out(plan: Plan, dry_run: bool, done: str, next_step: str = "") -> None:
    if dry_run:
        return click.echo(redact(diff(plan)), nl=False)
    [change] = plan.changes
    apply(plan)
    click.echo(one_line(f"{done} {change.path}.{next_step}"))
