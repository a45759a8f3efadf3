"""`handrail sync`: make installed packages match the lock file."""

import click

from handrail.cli import _shipping
from handrail.cli._options import dry_run_option, echo_stderr, format_option
from handrail.errors import HandrailError
from handrail.ship.packages import Packages
from handrail.ship.parts import Target
from handrail.ship.sources import Fetcher
from handrail.text import count


@click.command("sync")
@click.option("--check", is_flag=True, help="Only report drift; fetch and write nothing.")
@_shipping.target_option
@_shipping.force_option
@dry_run_option
@format_option
def command(check: bool, target: Target, force: bool, dry_run: bool, output_format: str) -> None:
    """Make the installed packages match the lock file.

    Missing files come back from the locked commits. Your edits stay, unless you pass --force.
    Exits with 1 if anything still differs, and with 2 if --check finds no lock file.

    \b
    Example:
      handrail sync --check
    """
    packages = Packages(target, force=force)
    names = packages.names(())
    if check and not names:
        path = target.path(packages.lock.name)
        raise HandrailError(f"there is no lock file to check against, or it is empty: {path}")
    if not check:
        with Fetcher(echo_stderr) as fetcher:
            for name in names:
                packages.sync(name, fetcher)
    # The lock file is the user's agreement.
    _shipping.confirm_install(packages.describe_executables(), yes=True)
    drift, lines = [], []
    for name in names:
        for part, state in packages.drift(name).items():
            entry = part.entry or None
            drift.append({"package": name, "path": part.path, "entry": entry, "state": state})
            lines.append(f"{state:<8} {part.path} ({entry or name})")
    differences = count(len(drift), "difference")
    lines.append(f"{count(len(names), 'package')}, {differences} from the lock file.")
    _shipping.apply_and_report(packages.outcome, lines, output_format, dry_run, drift=drift)
    raise SystemExit(1 if drift else 0)
