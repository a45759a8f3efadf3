"""Options and helpers of the commands that read the audit log."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from handrail.audit.index.search import conversation_id
from handrail.audit.index.store import open_index
from handrail.audit.index.totals import record_start
from handrail.audit.render import record_start_note
from handrail.audit.times import parse_time
from handrail.errors import HandrailError
from handrail.record.log import log_path
from handrail.record.reading import file_sizes


def _existing_log(context: click.Context, parameter: click.Parameter, chosen: str | None) -> str:
    log = log_path(chosen)
    if chosen and not file_sizes(log) and not context.params.get("follow"):
        raise HandrailError(f"there is no log at {log}")
    return log


log_option = click.option(
    "--log",
    metavar="FILE",
    callback=_existing_log,
    help="The log to read.  [default: $HANDRAIL_LOG, or logs/runtime.jsonl in $HANDRAIL_HOME]",
)
_SCOPE_OPTIONS = [
    click.option(
        "-c", "--conversation", "--session", metavar="ID", help="The start of its id, or `last`."
    ),
    click.option("--since", metavar="TIME", type=parse_time, help="2h, 7d, today or a date."),
    click.option("--until", metavar="TIME", type=parse_time, help="Up to, but not including."),
    click.option("--repository", metavar="DIR", type=os.path.abspath, help="The workspace."),
    click.option("--model", metavar="NAME", help="As `handrail usage` names it."),
    click.option("--harness", type=click.Choice(["openhands", "handrail"]), help="Which agent."),
    click.option("--run-id", "run", metavar="ID", help="As HANDRAIL_RUN_ID was set."),
]


def scope_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SCOPE_OPTIONS):
        command = option(command)
    return command


def show_progress(activity: str, events: int) -> None:
    click.echo(f"{activity}: {events:,} events", err=True)


@contextmanager
def open_log_index(log: str, criteria: dict[str, Any]) -> Iterator[sqlite3.Connection]:
    """Open the log's index, and expand `criteria["conversation"]` in place to a full id.

    Under a retention, say where the record begins.
    """
    with open_index(log, partial(show_progress, "Indexing")) as db:
        if start := record_start(db):
            click.echo(record_start_note(start), err=True)
        if criteria["conversation"]:
            criteria["conversation"] = conversation_id(db, criteria["conversation"])
        yield db
