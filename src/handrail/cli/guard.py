"""`handrail guard`: switch the guard on or off, and try a command against it."""

import os
import sys

import click

from handrail.cli import _options
from handrail.edits import Plan
from handrail.guard import policy_files, switch
from handrail.guard.explain import explain
from handrail.places import make_state_dir
from handrail.text import one_line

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
    if _write(switch.enable(level, observe=observe), dry_run):
        state = "observing" if observe else "on"
        click.echo(one_line(f"The guard is {state}: {switch.policy_path(level)}"))
        if level == "project":
            click.echo("Commit the file, or `git stash -u` will take it away.", err=True)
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
    if _write(switch.disable(level), dry_run):
        remaining = ", ".join(policy_files(os.getcwd()))
        state = f"The {level} preset is off. Still in force: {remaining}"
        click.echo(one_line(state) if remaining else "The guard is off.")


@command.command("try")
@click.argument("line", metavar="COMMAND")
@_options.format_option
def try_(line: str, output_format: str) -> None:
    """Explain the verdict on a command, without running it. Exits with 1 if it would be stopped.

    \b
    Example:
      handrail guard try 'git push --force'
    """
    explanation = explain(line, os.getcwd())
    _options.echo_report(output_format, explanation.as_json(), explanation.as_text())
    sys.exit(1 if explanation.verdict and explanation.verdict.blocks else 0)


def _write(plan: Plan, dry_run: bool) -> bool:
    if not dry_run:
        make_state_dir()
    return _options.apply_or_show(plan, dry_run=dry_run)
