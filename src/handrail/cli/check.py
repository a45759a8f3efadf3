"""`handrail check`: report and repair problems in a project's configuration."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from handrail.check import baseline
from handrail.check.checker import check
from handrail.check.output import FORMATS, render
from handrail.check.settings import THRESHOLDS, read_settings
from handrail.cli import _options
from handrail.config.runtimes import RUNTIMES

if TYPE_CHECKING:
    from handrail.edits import Plan


@click.command("check")
@_options.directory_argument
@click.option(
    "--as",
    "runtimes",
    type=click.Choice(list(RUNTIMES)),
    multiple=True,
    help="The runtime to check for; repeat for several. Default: both of OpenHands.",
)
@click.option("--fix", is_flag=True, help="Repair what has one right answer.")
@click.option(
    "--all", "everything", is_flag=True, help="Show in full the findings that share a code."
)
@_options.dry_run_option
@_options.formats_option(FORMATS)
@click.option(
    "--fail-on",
    type=click.Choice(THRESHOLDS),
    help="Exit with 1 on a finding this severe. Default: warning.",
)
@click.option("--ignore", "codes", metavar="CODE", multiple=True, help="Leave out this code.")
@click.option("--exclude", "paths", metavar="GLOB", multiple=True, help="Leave out these paths.")
@click.option(
    "--baseline",
    "baseline_path",
    metavar="FILE",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    help=f"Leave out the findings listed in FILE. Default: {baseline.NAME}, if it exists.",
)
@click.option("--write-baseline", is_flag=True, help="Accept all of today's findings.")
def command(
    directory: Path,
    fix: bool,
    everything: bool,
    dry_run: bool,
    output_format: str,
    baseline_path: Path | None,
    write_baseline: bool,
    **overrides: Any,
) -> None:
    """Say what each file will really do in OpenHands, and how to fix it. Nothing is run.

    \b
    Examples:
      handrail check
      handrail check --fix --dry-run
      handrail check --as openhands-cli --format sarif > handrail.sarif
    """
    if dry_run and not (fix or write_baseline):
        raise click.UsageError("--dry-run goes with --fix or --write-baseline.")
    gc.disable()  # all that a check builds lives to its end, so collecting only costs time
    settings = read_settings(directory).overridden(**overrides)
    for_programs = output_format != "text"  # such a report needs stdout, so diffs go to stderr
    if fix:
        from handrail.check.fix import plan_repairs

        _write(plan_repairs(directory, settings), "Fixed", dry_run=dry_run, to_stderr=for_programs)
    report = check(directory, settings)
    accepted = baseline_path or directory / baseline.NAME
    if write_baseline:
        _write(baseline.plan(report, accepted), "Wrote", dry_run=dry_run, to_stderr=for_programs)
    if (baseline_path or accepted.exists()) and not (write_baseline and dry_run):
        report = baseline.subtract(report, accepted)
    click.echo(
        render(report, output_format, everything=everything), err=dry_run and not for_programs
    )
    sys.exit(1 if report.fails(settings.fail_on) else 0)


def _write(plan: "Plan", verb: str, *, dry_run: bool, to_stderr: bool) -> None:
    written = [change.path for change in plan.changes if change.after]
    if _options.apply_or_show(plan, dry_run=dry_run, to_stderr=to_stderr):
        for path in written:
            _options.echo_stderr(f"{verb} {plan.name(path)}")
