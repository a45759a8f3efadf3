"""`handrail new`: create a skill, rule, hook or other file from a template."""

from pathlib import Path
from typing import Any

import click

from handrail.cli._options import dry_run_option, format_option
from handrail.cli._shipping import apply_and_report
from handrail.ship import report
from handrail.ship.scaffold import KINDS, TEMPLATES, new


@click.command("new")
@click.argument("kind", type=click.Choice(KINDS))
@click.argument("name")
@click.option("--description", help="When to use it, in a sentence.")
@click.option("--paths", multiple=True, metavar="GLOB", help="For a rule: only for these files.")
@click.option(
    "--trigger", "triggers", multiple=True, metavar="WORD", help="For a microagent: its keyword."
)
@click.option(
    "--template",
    type=click.Choice(list(TEMPLATES)),
    help="For a hook: context at the start, a guard for paths and commands (the default), "
    "or a test gate before Stop.",
)
@click.option(
    "--evals", is_flag=True, help="For a skill, new or not: add cases for `handrail eval`."
)
@dry_run_option
@format_option
def command(kind: str, name: str, dry_run: bool, output_format: str, **options: Any) -> None:
    """Add a file that works as it is, ready to be filled in.

    \b
    Examples:
      handrail new skill deploy --evals
      handrail new rule typescript --paths 'src/**/*.{ts,tsx}'
      handrail new hook tests-pass --template gate
    """
    outcome = new(Path.cwd(), kind, name, **options)
    apply_and_report(outcome, report.changed_paths(outcome), output_format, dry_run)
