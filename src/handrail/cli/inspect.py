"""`handrail inspect`: show what a runtime loads from a project."""

import os
from pathlib import Path
from typing import Any

import click

from handrail.agent.prompt import system_prompt
from handrail.check.inspection.as_json import as_json
from handrail.check.inspection.as_text import as_text
from handrail.check.inspection.loading import inspect_folder
from handrail.cli._options import directory_argument, echo_json, format_option
from handrail.config.runtimes import HANDRAIL, RUNTIMES
from handrail.text import printable


@click.command()
@directory_argument
@click.option(
    "--as",
    "runtime",
    type=click.Choice(list(RUNTIMES)),
    default=HANDRAIL.name,
    show_default=True,
    help="Whose way of loading to follow.",
)
@click.option("--plugin", "as_plugin", is_flag=True, help="Read DIR as a plugin, and nothing else.")
@click.option(
    "--message", "messages", metavar="TEXT", multiple=True, help="Show what TEXT would activate."
)
@click.option(
    "--touch", "touched", metavar="PATH", multiple=True, help="Show the rules for the file PATH."
)
@click.option("--model", metavar="NAME", help="Leave out what is for other models.")
@click.option(
    "--prompt", is_flag=True, help="Print Handrail's system prompt, for --model or else $LLM_MODEL."
)
@format_option
def command(
    directory: Path, runtime: str, model: str | None, prompt: bool, output_format: str, **query: Any
) -> None:
    """Show what the agent is given, from where, and at what cost.

    Nothing is run, and secrets are masked.

    \b
    Examples:
      handrail inspect
      handrail inspect --message "deploy to staging" --touch src/api/orders.py
      handrail inspect --as openhands-cli --format json
    """
    if prompt and not model:
        model = os.environ.get("LLM_MODEL")
    found = inspect_folder(directory, RUNTIMES[runtime], model=model, **query)
    if output_format == "json":
        echo_json(as_json(found) | ({"prompt": system_prompt(found.project)} if prompt else {}))
    else:
        click.echo(printable(system_prompt(found.project)) if prompt else as_text(found))
