"""`handrail usage`: total the tokens and cost in the audit log."""

from typing import Any

import click

from handrail.audit.index.totals import GROUPINGS, Scope, record_start, usage_report
from handrail.audit.render import usage_tables
from handrail.cli._log_options import log_option, open_log_index, scope_options
from handrail.cli._options import echo_json, format_option


@click.command("usage")
@click.option(
    "--by",
    "groupings",
    type=click.Choice([name for name in GROUPINGS if name != "all"]),
    multiple=True,
    default=("model", "repository", "conversation", "day"),
    show_default=True,
    help="What to total by.",
)
@click.option(
    "--top",
    type=click.IntRange(0),
    help="Rows in each table; 0 for all.  [default: 10, or all in JSON]",
)
@scope_options
@log_option
@format_option
def command(
    groupings: tuple[str, ...], top: int | None, log: str, output_format: str, **criteria: Any
) -> None:
    """Total the tokens and cost of recorded conversations.

    \b
    Example:
      handrail usage --by day --since 30d
    """
    if top is None and output_format == "text":
        top = 10
    with open_log_index(log, criteria) as db:
        report = usage_report(db, groupings, Scope(**criteria), top or None)
        start = record_start(db)
    if output_format == "json":
        echo_json({**report, "record_begins": start.isoformat()} if start else report)
    elif report["total"]["total_tokens"]:
        click.echo(usage_tables(report))
    else:
        click.echo("No usage was recorded. It is added when the agent ends a turn.", err=True)
