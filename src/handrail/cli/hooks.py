"""`handrail hooks`."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from handrail.audit.install import hooks_file
from handrail.audit.install.command import PROGRAM, Command, portable, this_installation
from handrail.audit.install.status import status as find_status
from handrail.audit.render import status_text
from handrail.cli._options import dry_run_option, echo_json, format_option
from handrail.edits import apply, diff
from handrail.record import hook_errors
from handrail.text import one_line

_LEVELS = click.Choice(["project", "user"])
level_option = click.option(
    "--level",
    type=_LEVELS,
    default="project",
    show_default=True,
    help="The project's hooks.json, or the one in $OH_PERSISTENCE_DIR.",
)
harness_option = click.option(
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
@level_option
@harness_option
@click.option("--log", metavar="FILE", help="Record here instead of in the usual log.")
@click.option("--required", is_flag=True, help="Deny prompts and calls where Handrail is missing.")
@click.option(
    "--skip-event",
    "skipped",
    metavar="EVENT",
    type=hooks_file.event_named,
    multiple=True,
    help="Leave an event out, such as SessionEnd.",
)
@click.option("--absolute", is_flag=True, help="Name this installation's path, not one on PATH.")
@dry_run_option
def install(
    level: str, log: str | None, required: bool, skipped: list[str], absolute: bool, dry_run: bool
) -> None:
    """Add the recorder to hooks.json, keeping all else that is there.

    \b
    Example:
      handrail hooks install --skip-event SessionEnd
    """
    project = Path.cwd()
    log = log and portable(log, project if level == "project" else None)
    model = Command("", this_installation() if absolute else PROGRAM, log, required)
    plan = hooks_file.install(level, project, model, skipped)
    if dry_run:
        return click.echo(diff(plan), nl=False)
    outcome = "Installed." if plan else "Already installed."
    apply(plan)
    click.echo(outcome)
    click.echo(status_text(find_status(level, project)))
    if level == "project" and (absolute or (log or "").startswith("/")):
        click.echo("note: The command holds a path of this machine, so do not commit it.")


@command.command()
@level_option
@harness_option
@click.option("--log", expose_value=False, hidden=True)  # so that install's options can be repeated
@dry_run_option
def uninstall(level: str, dry_run: bool) -> None:
    """Take the recorder out of hooks.json. The log stays.

    \b
    Example:
      handrail hooks uninstall --level user
    """
    plan = hooks_file.uninstall(level, Path.cwd())
    if dry_run:
        return click.echo(diff(plan), nl=False)
    outcome = "Removed the recorder from" if plan else "The recorder is not in"
    apply(plan)
    click.echo(one_line(f"{outcome} {hooks_file.hooks_path(level, Path.cwd())}"))


@command.command()
@click.option("--level", type=_LEVELS, help="[default: project, unless only user is installed]")
@harness_option
@click.option("--log", metavar="FILE", help="Check that this is the log that the hooks write.")
@click.option("--clear", is_flag=True, help="Forget past trouble first.")
@format_option
def status(level: str | None, log: str | None, clear: bool, output_format: str) -> None:
    """Try the installed command. Exits with 1 unless it records and has no problem.

    \b
    Example:
      handrail hooks status
    """
    if clear:
        hook_errors.forget()
    found = find_status(level, Path.cwd(), log)
    if output_format == "json":
        echo_json(asdict(found))
    else:
        click.echo(status_text(found))
    sys.exit(0 if found.installed and not found.problems else 1)
