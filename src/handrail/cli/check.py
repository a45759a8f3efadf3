"""`handrail check`: report and repair problems in a project's configuration."""

import gc
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from handrail.check import baseline
from handrail.check.checker import check
from handrail.check.findings import Report
from handrail.check.output import FORMATS, render
from handrail.check.settings import THRESHOLDS, Settings, read_settings
from handrail.cli import _options
from handrail.config.reader import real_path
from handrail.config.runtimes import RUNTIMES
from handrail.text import one_line

if TYPE_CHECKING:
    from handrail.edits import Plan

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command("check")
@click.argument("directories", metavar="[DIR]...", nargs=-1, type=click.Path(readable=False))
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
@click.option("--trust", is_flag=True, help="Let check.yaml extend a file outside its repository.")
def command(
    directories: tuple[str, ...],
    fix: bool,
    everything: bool,
    dry_run: bool,
    output_format: str,
    baseline_path: Path | None,
    write_baseline: bool,
    trust: bool,
    **overrides: Any,
) -> None:
    """Say what each file will really do in OpenHands, and how to fix it. Nothing is run.

    Given several folders, it ends with one row for each.

    \b
    Examples:
      handrail check
      handrail check ~/work/*/
      handrail check --fix --dry-run
      handrail check --as openhands-cli --format sarif > handrail.sarif
    """
    if dry_run and not (fix or write_baseline):
        raise click.UsageError("--dry-run goes with --fix or --write-baseline.")
    if directories[1:] and baseline_path and write_baseline:
        raise click.UsageError("--write-baseline with --baseline FILE is for one DIR.")
    gc.disable()  # all that a check builds lives to its end, so collecting only costs time
    for_programs = output_format != "text"  # such a report needs stdout, so diffs go to stderr
    show = partial(click.echo, err=dry_run and not for_programs)

    def check_folder(root: Path, name: str = "") -> tuple[Report, bool]:
        write = partial(_write, name=name, dry_run=dry_run, to_stderr=for_programs)
        settings = read_settings(root, trust=trust).overridden(**overrides)
        if fix:
            from handrail.check.fix import plan_repairs

            write(plan_repairs(root, settings), "Fixed")
        report = check(root, settings)
        accepted = baseline_path or root / baseline.NAME
        if write_baseline:
            write(baseline.plan(report, accepted), "Wrote")
        if (baseline_path or accepted.exists()) and not (write_baseline and dry_run):
            report = baseline.subtract(report, accepted)
        return report, report.fails(settings.fail_on)

    if not directories[1:]:
        context, given = click.get_current_context(), directories[0] if directories else "."
        report, fails = check_folder(_FOLDER(given, context.command.params[0], context))
        show(render(report, output_format, everything=everything))
        sys.exit(1 if fails else 0)

    from handrail.check import repositories

    Settings().overridden(**overrides)  # a mistyped option is no repository's fault
    rows = []
    for root in dict.fromkeys(real_path(Path(each)) for each in directories):
        name = os.path.relpath(root)
        try:
            report, fails = check_folder(_FOLDER(name), name)
        except Exception as error:  # noqa: BLE001 (whatever is in it costs only its row)
            empty, cause = Report(root, (), (), {}), str(error) or repr(error)
            rows.append(repositories.Repository(name, "not checked", empty, cause))
            continue
        rows.append(repositories.Repository(name, "failed" if fails else "passed", report))
        if report.findings and not for_programs:
            heading = click.style(f"── {one_line(name)}", bold=True)
            show(f"{heading}\n{render(report, 'text', everything=everything)}\n")
        gc.collect(0)
    show(repositories.render(rows, output_format))
    statuses = {row.status for row in rows}
    sys.exit(2 if "not checked" in statuses else 1 if "failed" in statuses else 0)


def _write(plan: "Plan", verb: str, *, name: str, dry_run: bool, to_stderr: bool) -> None:
    if name and dry_run and plan.changes:
        click.echo(f"── {one_line(name)}", err=to_stderr)
    written = [change.path for change in plan.changes if change.after]
    if _options.apply_or_show(plan, dry_run=dry_run, to_stderr=to_stderr):
        for path in written:
            _options.echo_stderr(f"{verb} {os.path.join(name, plan.name(path))}")
