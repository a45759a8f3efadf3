"""`handrail log`: search the audit log."""

import json
from dataclasses import asdict
from typing import Any

import click

from handrail.audit import render
from handrail.audit.index.search import Filter, Hit, search
from handrail.audit.index.search import follow as follow_log
from handrail.audit.index.totals import conversations
from handrail.audit.timeline import timeline
from handrail.cli._log_options import log_option, open_log_index, scope_options
from handrail.cli._options import echo_json, format_option
from handrail.record.tool_events import SEVERITIES

_DEFAULT_LIMIT = 50


@click.command("log")
@scope_options
@click.option(
    "--action", "actions", metavar="NAME", multiple=True, help="file.modified, say, or just file."
)
@click.option("--severity", "severities", type=click.Choice(SEVERITIES), multiple=True)
@click.option("--path", metavar="PATH", help="A file, a folder or a glob.")
@click.option("--text", metavar="WORDS", help="Words in a prompt, command, output, diff or reply.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0, 10**9),
    help=f"Show the last so many; 0 for all.  [default: {_DEFAULT_LIMIT}, or a whole conversation]",
)
@click.option("-f", "--follow", is_flag=True, is_eager=True, help="Keep showing what arrives.")
@click.option("--list", "as_list", is_flag=True, help="List conversations instead of events.")
@log_option
@format_option
def command(
    limit: int | None, follow: bool, as_list: bool, log: str, output_format: str, **criteria: Any
) -> None:
    """Search the recorded events, or read one conversation as a timeline.

    \b
    Example:
      handrail log --conversation last
      handrail log --action file.modified --path src --since 2d
    """
    if as_list and (follow or any(criteria[k] for k in ("actions", "severities", "path", "text"))):
        raise click.UsageError("--list goes with neither --follow nor the filters on events.")
    if limit is None and not criteria["conversation"]:
        limit = _DEFAULT_LIMIT
    with open_log_index(log, criteria) as db:
        wanted = Filter(**criteria)
        if as_list:
            found = conversations(db, wanted, limit)
            if output_format == "json":
                return click.echo(json.dumps([*map(asdict, found)], indent=2, default=str))
            return click.echo(render.conversation_table(found))
        if follow:
            for hits in follow_log(db, log, wanted, limit):
                _show(hits, wanted, output_format)
        hits = search(db, wanted, limit)
    if output_format == "json":
        return echo_json([hit.event for hit in hits])
    if not hits:
        return click.echo("No events. `handrail hooks status` tells if any are recorded.", err=True)
    if wanted.conversation:
        click.echo(render.heading(hits[0]))
    _show(hits, wanted, output_format)
    if len(hits) == limit:
        click.echo(f"These are the last {limit}; -n 0 shows all.", err=True)


def _show(hits: list[Hit], wanted: Filter, output_format: str) -> None:
    if output_format == "json":
        lines = [json.dumps(hit.event) for hit in hits]
    elif wanted.conversation:
        lines = [render.step_lines(step) for step in timeline(hits)]
    else:
        lines = [render.event_line(hit) for hit in hits]
    for line in lines:
        click.echo(line)
