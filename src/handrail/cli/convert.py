"""`handrail convert`: convert another tool's configuration for OpenHands."""

from pathlib import Path

import click

from handrail.cli._options import directory_argument, dry_run_option, format_option
from handrail.cli._shipping import (
    apply_and_report,
    confirm_install,
    force_option,
    include_option,
    yes_option,
)
from handrail.config.runtimes import CLI, RUNTIMES
from handrail.ship import report
from handrail.ship.convert import convert, convert_legacy


@click.command("convert")
@directory_argument
@click.option(
    "--from",
    "tool",
    type=click.Choice(["claude", "cursor", "legacy"]),
    required=True,
    help="Claude Code, Cursor, or the folders of older OpenHands.",
)
@click.option(
    "--as",
    "runtime",
    type=click.Choice(list(RUNTIMES)),
    help="With openhands-cli, MCP servers also go to the user's mcp.json, if you trust the "
    "project or agree.",
)
@include_option
@yes_option
@force_option
@dry_run_option
@format_option
def command(
    directory: Path,
    tool: str,
    runtime: str | None,
    include: tuple[str, ...],
    yes: bool,
    force: bool,
    dry_run: bool,
    output_format: str,
) -> None:
    """Convert another tool's set-up so that it works in OpenHands.

    Every input is reported as converted, changed or not converted. The originals stay, except
    that `legacy` moves them. Exits with 1 if an input has a fault that you can fix.

    \b
    Example:
      handrail convert --from claude --dry-run
    """
    if tool == "legacy":
        outcome = convert_legacy(directory, for_cli=runtime == CLI.name, include=include)
    else:
        outcome = convert(
            directory, tool, force=force, for_cli=runtime == CLI.name, include=include
        )
    confirm_install(outcome.to_confirm, yes=yes or dry_run)
    lines = [*report.item_lines(outcome.items), report.totals_line(outcome.items)]
    apply_and_report(outcome, lines, output_format, dry_run)
    raise SystemExit(1 if outcome.failed else 0)
