"""`handrail update`: update installed packages from their sources."""

import click

from handrail.cli import _shipping
from handrail.cli._options import dry_run_option, echo_stderr, format_option
from handrail.edits import diff
from handrail.ship import report, selection
from handrail.ship.packages import Packages
from handrail.ship.parts import Target
from handrail.ship.sources import Fetcher
from handrail.text import count


@click.command("update")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--ref", help="Follow this branch, tag or commit from now on.")
@_shipping.skip_option
@_shipping.target_option
@_shipping.yes_option
@_shipping.force_option
@dry_run_option
@format_option
def command(
    names: tuple[str, ...],
    ref: str | None,
    skip: tuple[str, ...],
    target: Target,
    yes: bool,
    force: bool,
    dry_run: bool,
    output_format: str,
) -> None:
    """Bring installed packages up to date with their sources, showing the change.

    \b
    Example:
      handrail update superpowers --ref v6.2.0
    """
    if ref and len(names) != 1:
        raise click.UsageError("--ref needs exactly one NAME.")
    packages = Packages(target, force=force)
    with Fetcher(echo_stderr) as fetcher:
        updated = [packages.update(name, ref, fetcher, skip) for name in packages.names(names)]
    selection.require_known(skip, [item for built in updated for item in built.bundle.items])
    if not target.user:
        packages.outcome.note_ignored_files()
    change = diff(packages.outcome.plan)
    if output_format == "text" and not dry_run:
        click.echo(change, nl=False)
    _shipping.confirm_install(packages.describe_executables(), yes=yes or dry_run)
    lines = list(report.item_lines(packages.outcome.items))
    lines.append(f"Checked {count(len(updated), 'package')}.")
    _shipping.apply_and_report(packages.outcome, lines, output_format, dry_run, diff=change)
    raise SystemExit(1 if packages.outcome.failed else 0)
