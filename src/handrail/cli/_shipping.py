"""Options and helpers of the commands that convert, pack and install."""

import click

from handrail.cli._options import echo_json, echo_stderr, level_option
from handrail.edits import apply, diff
from handrail.errors import HandrailError
from handrail.ship.parts import Target
from handrail.ship.report import Outcome
from handrail.text import count, one_line

_MANY_FILES = 1000
_LONG_DIFF = 300  # lines
_DIALECTS = click.Choice(["claude", "cursor"])

target_option = level_option(
    "target",
    callback=lambda _context, _option, level: Target.at(level),
    help="This project, or every project of this user.",
)
dialect_option = click.option(
    "--from", "dialect", type=_DIALECTS, help="Which set-up to take, if the source has several."
)
force_option = click.option("--force", is_flag=True, help="Overwrite your own edits and files.")
include_option = click.option(
    "--include",
    multiple=True,
    metavar="PATH",
    help="Copy these files even though git ignores them.",
)
skip_option = click.option(
    "--skip",
    multiple=True,
    metavar="NAME",
    help="Leave out what has this name, path or kind, such as `hooks`.",
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask before installing code.")


def confirm_install(listing: str, *, yes: bool) -> None:
    """Show what would execute, and exit unless the user agrees or passed `--yes`."""
    if not listing:
        return
    click.echo(listing, err=True)
    try:
        agreed = yes or click.confirm("Install it?", err=True)
    except click.Abort:
        raise HandrailError("nothing was installed; pass --yes to agree in a script") from None
    if not agreed:
        click.echo("Nothing was installed.", err=True)
        raise SystemExit(1)


def apply_and_report(
    outcome: Outcome,
    lines: list[str],
    output_format: str,
    dry_run: bool,
    *,
    whole_diff: bool = True,
    **extra: object,
) -> None:
    """Apply the plan and print `lines`, or print them and its diff. `extra` joins the JSON."""
    files = len(outcome.plan.changes)
    if not dry_run:
        if files > _MANY_FILES:
            echo_stderr(f"Writing {count(files, 'file')}")
        apply(outcome.plan)
    if output_format == "json":
        preview = {"diff": diff(outcome.plan)} if dry_run else {}
        return echo_json(outcome.as_json() | extra | preview)
    done = f"{'Would change' if dry_run else 'Changed'} {count(files, 'file')}."
    done = done if files else "Nothing to change."
    summary = (*lines[-1:], done, *outcome.notes, *lines[:-1])  # the last line holds the totals
    for line in summary if dry_run and outcome.items else (*lines, done, *outcome.notes):
        click.echo(one_line(line))
    change = diff(outcome.plan) if dry_run else ""
    if whole_diff or change.count("\n") <= _LONG_DIFF:
        click.echo(change, nl=False)
    else:
        click.echo(f"--diff shows all {count(len(change.splitlines()), 'line')} of the change.")
