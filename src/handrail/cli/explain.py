"""`handrail explain`: describe the codes that `handrail check` reports."""

import dataclasses

import click

from handrail.check.catalogue import catalogue, explanation, index, lookup, reference_page
from handrail.cli._options import echo_json, formats_option


@click.command("explain")
@click.argument("code", required=False)
@formats_option(["text", "json", "markdown"], help="How to print it.")
def command(code: str | None, output_format: str) -> None:
    """Say what a code of `handrail check` means, or list them all.

    \b
    Example:
      handrail explain matcher-never-matches
    """
    entry = lookup(code) if code else None
    if output_format == "json":
        entries = [entry] if entry else catalogue().values()
        echo_json({"codes": [dataclasses.asdict(one) for one in entries]})
    elif output_format == "markdown":
        click.echo(entry.markdown() if entry else reference_page())
    else:
        click.echo(explanation(entry) if entry else index())
