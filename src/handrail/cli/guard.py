"""`handrail guard`: switch the guard on or off, and try a command against it."""

import os
import sys
from pathlib import Path

import click

from handrail.audit.install.status import asks_guard
from handrail.cli import _options
from handrail.edits import Plan
from handrail.guard import policy_files, switch, user_policy
from handrail.guard.default import with_default
from handrail.guard.explain import explain
from handrail.guard.in_force import policies_in_force
from handrail.hooks.trust import policy_is_trusted, trust_policy
from handrail.places import make_state_dir
from handrail.text import one_line

_NEEDS_TRUST = (
    "Handrail's agent keeps the whole standard preset until you have read the project's policy and"
    " run `handrail trust`."
)
_level_option = _options.level_option(help="This project's policy, or yours for every project.")


@click.group("guard")
def command() -> None:
    """Stop destructive tool calls before they run.

    \b
    Example:
      handrail guard enable
      handrail guard try 'cd .. && rm -rf *'
    """


@command.command()
@_level_option
@click.option("--observe", is_flag=True, help="Log what would be denied, and deny nothing.")
@_options.dry_run_option
def enable(level: str, observe: bool, dry_run: bool) -> None:
    """Switch on the standard preset.

    \b
    Example:
      handrail guard enable --level user
    """
    if _write(switch.enable(level, observe=observe), level, dry_run):
        state = "observing" if observe else "on"
        click.echo(one_line(f"The guard is {state}: {switch.policy_path(level)}"))
        if _needs_trust():
            click.echo(_NEEDS_TRUST, err=True)
        if not asks_guard(Path.cwd()):
            click.echo("OpenHands obeys it once you have run `handrail hooks install`.", err=True)


@command.command()
@_level_option
@_options.dry_run_option
def disable(level: str, dry_run: bool) -> None:
    """Switch off the standard preset. Your own rules stay.

    \b
    Example:
      handrail guard disable
    """
    if not _write(switch.disable(level), level, dry_run):
        return
    if remaining := [policy.path for policy in policies_in_force(os.getcwd()) if policy.has_rules]:
        click.echo(one_line(f"The {level} preset is off. Still in force: {', '.join(remaining)}"))
    elif not _needs_trust():
        click.echo("The guard is off.")
    if _needs_trust():
        click.echo(_NEEDS_TRUST)


@command.command("try")
@click.argument("line", metavar="COMMAND")
@_options.format_option
def try_(line: str, output_format: str) -> None:
    """Explain the verdict on a command, without running it. Exits with 1 if it would be stopped.

    \b
    Example:
      handrail guard try 'git push --force'
    """
    project = Path.cwd()
    trusted, is_hooked = policy_is_trusted(project), asks_guard(project)
    explanation = explain(line, str(project), trusted=trusted, is_hooked=is_hooked)
    _options.echo_report(output_format, explanation.as_json(), explanation.as_text())
    sys.exit(1 if explanation.verdict and explanation.verdict.blocks else 0)


def _write(plan: Plan, level: str, dry_run: bool) -> bool:
    """Apply the plan. The user trusts what they typed, but not the rest of a stranger's policy."""
    roots = {Path.cwd(), plan.root} if level == "project" else set()
    own = [root for root in roots if not _project_files(root) or policy_is_trusted(root)]
    if not dry_run:
        make_state_dir()
    if not _options.apply_or_show(plan, dry_run=dry_run):
        return False
    for root in own:
        trust_policy(root)
    policies_in_force(os.getcwd(), remember=True)
    return True


def _project_files(root: Path) -> list[str]:
    return [path for path in policy_files(str(root)) if path != user_policy()]


def _needs_trust() -> bool:
    policies = with_default(policies_in_force(os.getcwd()), trusted=policy_is_trusted(Path.cwd()))
    return any(policy.note for policy in policies if not policy.path)
