"""`handrail remove`: uninstall a package."""

import click

from handrail.cli._options import dry_run_option, format_option
from handrail.cli._shipping import apply_and_report, target_option
from handrail.ship.packages import Packages
from handrail.ship.parts import Target


@click.command("remove")
@click.argument("name")
@target_option
@click.option("--force", is_flag=True, help="Also delete its files that you have edited.")
@dry_run_option
@format_option
def command(name: str, target: Target, force: bool, dry_run: bool, output_format: str) -> None:
    """Take away what `add` put in, and nothing else.

    \b
    Example:
      handrail remove superpowers
    """
    packages = Packages(target, force=force)
    packages.remove(name)
    apply_and_report(packages.outcome, [], output_format, dry_run)
