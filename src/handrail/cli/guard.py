"""`handrail guard`: switch the guard on or off, and try a command against it."""

import os
import sys
from pathlib import Path

import click

from handrail.audit.install.status import asks_guard
from handrail.cli import _options
from handrail.edits import Plan
from handrail.guard import policy_files, switch, user_policy
from handrail.guard.default import awaits_trust
from handrail.guard.explain import explain
from handrail.guard.in_force import policies_in_force
from handrail.guard.policy import InvalidFile, Policy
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
    restores = bool(switch.lost_version(level))
    if not _write(switch.enable(level, observe=observe), level, dry_run, restores=restores):
        return
    if restores:
        click.echo("The policy was gone or empty, so its last version is restored.")
    state = "observing" if observe else "on"
    click.echo(one_line(f"The guard is {state}: {switch.policy_path(level)}"))
    if _needs_trust(_remember_policies()):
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
    policies = _remember_policies()
    remaining = [policy.path for policy in policies if policy.has_rules]
    if _needs_trust(policies):
        click.echo(f"The {level} preset is off under OpenHands. {_NEEDS_TRUST}")
    elif remaining or not policies:
        still = f" Still in force: {', '.join(remaining)}" if remaining else ""
        click.echo(one_line(f"The {level} preset is off.{still}"))
    else:
        click.echo("The guard is off.")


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


def _write(plan: Plan, level: str, dry_run: bool, *, restores: bool = False) -> bool:
    """Apply the plan. The user trusts what they typed, but not the rest of a stranger's policy."""
    roots = {Path.cwd(), plan.root} if level == "project" and not restores else set()
    own = [root for root in roots if not _project_files(root) or policy_is_trusted(root)]
    if not dry_run:
        make_state_dir()
    if not _options.apply_or_show(plan, dry_run=dry_run):
        return False
    for root in own:
        trust_policy(root)
    return True


def _project_files(root: Path) -> list[str]:
    return [path for path in policy_files(str(root)) if path != user_policy()]


def _remember_policies() -> list[Policy]:
    """Return the policies in force, and update the guard's copies. Empty if one is broken."""
    try:
        return policies_in_force(os.getcwd(), remember=True)
    except InvalidFile as broken:
        click.echo(one_line(f"Every call is denied until this is fixed: {broken}"), err=True)
        return []


def _needs_trust(policies: list[Policy]) -> bool:
    return awaits_trust(policies) and not policy_is_trusted(Path.cwd())
