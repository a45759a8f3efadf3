"""`handrail hooks`: install, remove and check the recorder's hooks."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from handrail.audit.install import hooks_file
from handrail.audit.install.hooks_file import PROGRAM, Command, installed_program, portable_path
from handrail.audit.install.status import check_status
from handrail.audit.render import status_text
from handrail.cli import _options
from handrail.record import hook_errors
from handrail.text import one_line

_LEVEL_HELP = "For this project, or for all of yours."
_harness_option = click.option(
    "--harness",
    metavar="NAME",
    default="openhands",
    callback=lambda context, parameter, name: hooks_file.check_harness(name),
    expose_value=False,
    help="openhands, the default, under any of its names.",
)


@click.group("hooks")
def command() -> None:
    """Record what OpenHands does, through its hooks.

    \b
    Example:
      handrail hooks install
    """


@command.command()
@_options.level_option(help=_LEVEL_HELP)
@_harness_option
@click.option("--log", metavar="FILE", help="Record here instead of in the usual log.")
@click.option("--required", is_flag=True, help="Deny calls that Handrail cannot log or judge.")
@click.option(
    "--skip-event",
    "skipped",
    metavar="EVENT",
    type=hooks_file.parse_event,
    multiple=True,
    help="Leave an event out, such as SessionEnd.",
)
@click.option("--absolute", is_flag=True, help="Name this installation's path, not one on PATH.")
@_options.dry_run_option
def install(
    level: str, log: str | None, required: bool, skipped: list[str], absolute: bool, dry_run: bool
) -> None:
    """Add the recorder to hooks.json, keeping all else that is there, and as a plugin.

    \b
    Example:
      handrail hooks install --skip-event SessionEnd
    """
    project = Path.cwd()
    if log:
        log = portable_path(log, project if level == "project" else None)
    template = Command("", installed_program() if absolute else PROGRAM, log, required)
    plan = hooks_file.plan_install(level, project, template, skipped)
    outcome = "Installed." if plan else "Already installed."
    if not _options.apply_or_show(plan, dry_run=dry_run):
        return
    click.echo(outcome)
    click.echo(status_text(check_status(level, project)))
    if level == "project" and (absolute or (log or "").startswith("/")):
        click.echo("note: The command holds a path of this machine, so do not commit it.")


@command.command()
@_options.level_option(help=_LEVEL_HELP)
@_harness_option
@click.option("--log", expose_value=False, hidden=True)  # so that install's options can be repeated
@_options.dry_run_option
def uninstall(level: str, dry_run: bool) -> None:
    """Take the recorder out of hooks.json, and remove its plugin. The log stays.

    \b
    Example:
      handrail hooks uninstall --level user
    """
    plan = hooks_file.plan_uninstall(level, Path.cwd())
    outcome = "Removed the recorder from" if plan else "The recorder is not in"
    if _options.apply_or_show(plan, dry_run=dry_run):
        click.echo(one_line(f"{outcome} {hooks_file.hooks_path(level, Path.cwd())}"))


@command.command()
@click.option(
    "--level", type=_options.LEVELS, help="[default: project, unless only user is installed]"
)
@_harness_option
@click.option("--log", metavar="FILE", help="Check that this is the log that the hooks write.")
@click.option("--clear", is_flag=True, help="Forget past trouble first.")
@_options.format_option
def status(level: str | None, log: str | None, clear: bool, output_format: str) -> None:
    """Try the installed command, and say which ways of running OpenHands it covers.

    Exits with 1 unless it records and has no problem.

    \b
    Example:
      handrail hooks status
    """
    if clear:
        hook_errors.clear()
    found = check_status(level, Path.cwd(), log)
    _options.echo_report(output_format, asdict(found), status_text(found))
    sys.exit(0 if found.installed and not found.problems else 1)
