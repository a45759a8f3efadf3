"""`handrail inventory`: list the configured hooks, skills and MCP servers."""

from pathlib import Path

import click

from handrail.audit.inventory import inventory
from handrail.audit.render import inventory_text
from handrail.cli._options import echo_report, format_option


@click.command("inventory")
@click.option("--log", metavar="FILE", help="The log to look in.  [default: that of the hooks]")
@format_option
def command(log: str | None, output_format: str) -> None:
    """List the hooks, skills and MCP servers of this project and of the user.

    \b
    Example:
      handrail inventory --format json
    """
    report = inventory(Path.cwd(), log)
    echo_report(output_format, report, inventory_text(report))
