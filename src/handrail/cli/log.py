"""`handrail log`: search the audit log."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from typing import Any

import click

from handrail.audit import render
from handrail.audit.index.search import Filter, Hit, stream
from handrail.audit.index.search import follow as follow_log
from handrail.audit.index.totals import conversations
from handrail.audit.timeline import timeline, to_step
from handrail.cli._log_options import log_option, open_log_index, scope_options
from handrail.cli._options import format_option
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
@click.option("--full", is_flag=True, help="Show the whole of each command, output and diff.")
@log_option
@format_option
def command(
    limit: int | None,
    follow: bool,
    as_list: bool,
    full: bool,
    log: str,
    output_format: str,
    **criteria: Any,
) -> None:
    """Search the recorded events, or read one conversation as a timeline.

    \b
    Example:
      handrail log --conversation last
      handrail log --action file.modified --path src --since 2d
    """
    filters_events = any(criteria[key] for key in ("actions", "severities", "path", "text"))
    if as_list and (follow or filters_events):
        raise click.UsageError("--list goes with neither --follow nor the filters on events.")
    if criteria["model"] and not (filters_events or criteria["conversation"]):
        criteria["actions"] = ("token.usage",)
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
            for batch in follow_log(db, log, wanted, limit):
                for text in _format(batch, wanted, output_format, full=full):
                    click.echo(text)
        hits = _Hits(partial(stream, db, wanted, limit))
        if output_format == "json":
            return _echo_array(hit.event for hit in hits())
        texts = _format(hits, wanted, output_format, full=full)
        first = next(texts, None)
        if first is None or hits.first is None:
            message = "No events. `handrail hooks status` tells if any are recorded."
            return click.echo(message, err=True)
        heading = [render.heading(hits.first)] if wanted.conversation else []
        for text in chain(heading, [first], texts):
            click.echo(text)
    if hits.count == limit:
        click.echo(f"These are the last {limit}; -n 0 shows all.", err=True)


@dataclass
class _Hits:
    """Streams hits, and remembers the first and their number."""

    read: Callable[[], Iterator[Hit]]
    first: Hit | None = None
    count: int = 0

    def __call__(self) -> Iterator[Hit]:
        for number, hit in enumerate(self.read(), 1):
            self.first, self.count = self.first or hit, number
            yield hit


def _format(
    read: Callable[[], Iterator[Hit]], wanted: Filter, output_format: str, *, full: bool
) -> Iterator[str]:
    if output_format == "json":
        return (json.dumps(hit.event) for hit in read())
    if wanted.conversation:
        return (render.step_lines(step, full=full) for step in timeline(read))
    if full:
        return (render.step_lines(to_step(hit), full=True) for hit in read())
    return map(render.event_line, read())


def _echo_array(values: Iterator[object]) -> None:
    """Print what `json.dumps(list(values), indent=2)` would, one value at a time."""
    opening = "["
    for value in values:
        click.echo(opening + json.dumps([value], indent=2)[1:-2], nl=False)
        opening = ","
    click.echo("[]" if opening == "[" else "\n]")
