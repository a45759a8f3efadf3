"""`handrail scan`: run detection rules over the audit log."""

import sys
from functools import partial
from pathlib import Path

import click

from handrail.audit.index.search import session_ids
from handrail.audit.render import finding_text
from handrail.audit.scan.rule_files import load_rules
from handrail.cli._log_options import log_option, open_log_index, show_progress
from handrail.cli._options import echo_report, echo_stderr, format_option
from handrail.guard.policy import Problem
from handrail.record.tool_events import SEVERITIES
from handrail.text import count

_SEVERITY = click.Choice(SEVERITIES, case_sensitive=False)


@click.command("scan")
@click.option("--min-severity", type=_SEVERITY, default="info", help="Leave out lesser findings.")
@click.option("--fail-on", type=_SEVERITY, help="Exit with 1 on a finding this severe or worse.")
@click.option("--session", metavar="ID", help="Only one: the start of its id, or `last`.")
@click.option(
    "--rules",
    "paths",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Run this rule file or folder instead of the installed rules.",
)
@log_option
@format_option
def command(
    min_severity: str,
    fail_on: str | None,
    session: str | None,
    paths: tuple[Path, ...],
    log: str,
    output_format: str,
) -> None:
    """Run detection rules over the log.

    \b
    Example:
      handrail scan --min-severity medium --fail-on high
    """
    from handrail.audit.scan.scanner import scan  # needs the `rules` extra, unlike --help

    sessions = None
    if session:
        criteria = {"conversation": session}
        with open_log_index(log, criteria) as db:
            sessions = session_ids(db, criteria["conversation"])
    progress = partial(show_progress, "Scanning")
    problems: list[Problem] = []
    result = scan(log, load_rules(paths, problems.append), sessions=sessions, progress=progress)
    problems += result.failures
    for problem in problems:
        echo_stderr(str(problem))
    shown = [finding for finding in result.findings if finding.reaches(min_severity)]
    work = f"{count(result.rules, 'rule')}, {count(result.new_events, 'new event')}"
    work += f"; {count(len(problems), 'rule')} set aside or stopped" if problems else ""
    text = "\n\n".join([*map(finding_text, shown), f"{count(len(shown), 'finding')} ({work})"])
    report = {
        "findings": [each._asdict() for each in shown],
        "rules": result.rules,
        "new_events": result.new_events,
        "problems": [each._asdict() for each in problems],
    }
    echo_report(output_format, report, text)
    if fail_on and (failing := sum(finding.reaches(fail_on) for finding in result.findings)):
        click.echo(f"Failed: {count(failing, 'finding')} at {fail_on} or above.", err=True)
        sys.exit(1)
