"""`handrail init`: create a starter configuration."""

from pathlib import Path

import click

from handrail.cli._options import directory_argument, dry_run_option, format_option
from handrail.cli._shipping import apply_and_report
from handrail.ship import report
from handrail.ship.scaffold import init


@click.command("init")
@directory_argument
@dry_run_option
@format_option
def command(directory: Path, dry_run: bool, output_format: str) -> None:
    """Start a set-up: AGENTS.md, and a guard hook with its tests.

    Files that exist are left alone.

    \b
    Example:
      handrail init
    """
    outcome = init(directory)
    apply_and_report(outcome, report.changed_paths(outcome), output_format, dry_run)
