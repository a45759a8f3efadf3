"""`handrail forward`: send the audit log to a collector."""

import math
import signal
import sys
from dataclasses import asdict
from typing import Any

import click

from handrail.audit.forward.sender import Sender, choose_destination
from handrail.cli._log_options import log_option
from handrail.cli._options import echo_report, echo_stderr, format_option
from handrail.text import count


@click.command("forward")
@click.option("--otlp", metavar="URL", help="A collector that takes OTLP over HTTP.")
@click.option("--splunk", metavar="URL", help="Splunk HEC, with the token in SPLUNK_HEC_TOKEN.")
@click.option("--header", "headers", metavar="NAME=VALUE", multiple=True, help="Send this too.")
@click.option(
    "--follow",
    is_flag=True,
    is_eager=True,
    help="Keep sending new events, and retry without limit.",
)
@click.option(
    "--retry-for",
    metavar="SECONDS",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    help="Without --follow, how long to keep trying a batch.",
)
@click.option("--dry-run", is_flag=True, help="Count what would be sent, and send nothing.")
@log_option
@format_option
def command(
    follow: bool, retry_for: float, dry_run: bool, log: str, output_format: str, **receiver: Any
) -> None:
    """Send the events that are new since the last run to a collector.

    \b
    Example:
      handrail forward --otlp https://collector.example.com:4318 --follow
    """
    destination = choose_destination(**receiver)
    sender = Sender(log, destination, math.inf if follow else retry_for, echo_stderr)
    if dry_run:
        pending = sender.pending()
        text = f"Would send {count(pending, 'event')} to {sender.address}"
        return echo_report(output_format, {"pending": pending}, text)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    outcome = sender.run(follow=follow)
    text = f"Sent {count(outcome.sent, 'event')} to {sender.address}"
    echo_report(output_format, asdict(outcome), text)
    if outcome.error:
        echo_stderr(f"Stopped: {outcome.error}. The next run sends the rest.")
    sys.exit(0 if outcome.complete else 1)
