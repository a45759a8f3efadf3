"""`handrail trust`: let a project execute its own hooks and servers."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from handrail.cli._options import directory_argument, dry_run_option
from handrail.config.loader import load_project
from handrail.hooks import trust


@click.command()
@directory_argument
@click.option("--revoke", is_flag=True, help="Forget that the project was trusted.")
@dry_run_option
def command(directory: Path, revoke: bool, dry_run: bool) -> None:
    """Let a project execute its hooks, MCP servers, inline commands and setup scripts.

    Also lets it load what its links lead to outside it, and replace the guard's default with its
    policy. Shows the list, and remembers it until an entry is added or a script changes. At a
    terminal, it asks first.

    \b
    Example:
      handrail trust --dry-run    # only read the list
    """
    if revoke:
        known = trust.revoke(directory, dry_run=dry_run)
        verb = "Would forget" if dry_run else "Forgot"
        return click.echo(f"{verb} this project." if known else "This project was not trusted.")
    project = replace(load_project(directory, trust=True), uses_setup=True)
    if not trust.entries(project):
        return click.echo("This project executes nothing, so it needs no trust.")
    click.echo(trust.summary(project))
    if trust.is_trusted(project):
        click.echo("Already trusted.")
    elif not dry_run:
        if sys.stdin.isatty():
            click.confirm("Trust it?", abort=True, err=True)
        trust.grant(project)
        click.echo("Trusted.")
