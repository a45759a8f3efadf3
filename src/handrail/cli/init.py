"""`handrail init`: create a starter configuration."""

from contextlib import suppress
from pathlib import Path

import click

from handrail.audit.install.hooks_file import Command, hooks_path, plan_install
from handrail.cli._options import directory_argument, dry_run_option, format_option
from handrail.cli._shipping import apply_and_report
from handrail.guard import PROJECT_POLICY
from handrail.guard.in_force import policies_in_force
from handrail.guard.policy import InvalidFile
from handrail.hooks.trust import trust_policy
from handrail.ship import report
from handrail.ship.scaffold import init


@click.command("init")
@directory_argument
@dry_run_option
@format_option
def command(directory: Path, dry_run: bool, output_format: str) -> None:
    """Start a set-up: AGENTS.md, the guard, and a hook with its tests.

    A new hooks.json also gets Handrail's hooks, through which OpenHands obeys the guard and is
    recorded. Files that exist are left alone.

    \b
    Example:
      handrail init
    """
    has_hooks = hooks_path("project", directory).exists()
    plan = None if has_hooks else plan_install("project", directory, Command(""))
    outcome = init(directory, plan)
    paths = report.changed_paths(outcome)
    apply_and_report(outcome, paths, output_format, dry_run)
    if PROJECT_POLICY in paths and not dry_run:
        trust_policy(directory)
        with suppress(InvalidFile):  # the user's own policy, which denies while it is broken
            policies_in_force(str(directory), remember=True)
