"""`handrail usage`: total the tokens and cost in the audit log."""

from typing import Any

import click

from handrail.audit.index.skill_totals import skill_rows
from handrail.audit.index.totals import (
    GROUPINGS,
    Scope,
    Totals,
    record_start,
    totals_by,
    usage_rows,
)
from handrail.audit.render import usage_tables
from handrail.cli._log_options import log_option, open_log_index, scope_options
from handrail.cli._options import echo_json, format_option


@click.command("usage")
@click.option(
    "--by",
    "groupings",
    type=click.Choice([*(name for name in GROUPINGS if name != "all"), "skill"]),
    multiple=True,
    default=("model", "repository", "conversation", "day"),
    show_default=True,
    help="What to total by.",
)
@click.option(
    "--top",
    type=click.IntRange(0),
    help="Rows in each table; 0 for all.  [default: 10, or all in JSON and of skills]",
)
@scope_options
@log_option
@format_option
def command(
    groupings: tuple[str, ...], top: int | None, log: str, output_format: str, **criteria: Any
) -> None:
    """Total the tokens and cost of recorded conversations.

    \b
    Examples:
      handrail usage --by day --since 30d
      handrail usage --by skill
    """
    most = 10 if top is None and output_format == "text" else top or None
    with open_log_index(log, criteria) as db:
        scope = Scope(**criteria)
        sums = totals_by(db, ["all", *(by for by in groupings if by != "skill")], scope)
        report: dict[str, Any] = {"total": sums["all"].get("", Totals()).usage()}
        for by in groupings:
            if by == "skill":
                report["by_skill"] = skill_rows(db, scope)[: top or None]
            else:
                report[f"by_{by}"] = usage_rows(by, sums[by], most)
        start = record_start(db)
    if output_format == "json":
        echo_json({**report, "record_begins": start.isoformat()} if start else report)
    elif report["total"]["total_tokens"] or report.get("by_skill"):
        click.echo(usage_tables(report))
    else:
        click.echo("No usage was recorded. It is added when the agent ends a turn.", err=True)
