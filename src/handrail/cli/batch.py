"""`handrail batch`: run one task in a fresh clone of each source."""

import re
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from handrail.cli._job_options import job_options, run_with_progress
from handrail.cli._options import echo_json, format_option
from handrail.text import columns, one_line, printable

if TYPE_CHECKING:
    from handrail.batch.job import JobResult


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("-t", "--task", required=True, help="What to do. /NAME runs a skill or command.")
@click.option("--verify", metavar="COMMAND", help="Run this afterwards, in the sandbox.")
@job_options
@format_option
def command(
    sources: tuple[str, ...], task: str, verify: str | None, output_format: str, **options: Any
) -> None:
    """Run one task in many repositories, and keep a patch for each.

    A SOURCE is a path or a git URL, and is never changed. The exit status is 1 unless every job
    finished and verified.

    \b
    Examples:
      handrail batch api web -t "Replace flake8 with ruff" --verify "ruff check" --out results
      handrail batch $(cat repos.txt) -t /upgrade --out results --scheduler tcp://10.0.0.5:8786
    """
    from handrail.batch.clone import public
    from handrail.batch.job import Job

    for name, text in (
        ("The task", task),
        ("--verify", verify),
        *(("A source", s) for s in sources),
    ):
        if text is not None and not text.strip():
            raise click.UsageError(f"{name} is empty.")
    named = zip(_folder_names(sources), sources, strict=True)
    jobs = [Job(name=name, source=source, task=task, verify=verify) for name, source in named]
    rows = list(zip(map(public, sources), run_with_progress(jobs, **options), strict=True))
    if output_format == "json":
        echo_json({"version": 1, "jobs": [{"source": s, **_fields(each)} for s, each in rows]})
    else:
        _print_table(rows)
    sys.exit(0 if all(_succeeded(result) for _, result in rows) else 1)


def _folder_names(sources: tuple[str, ...]) -> list[str]:
    """Name each job as its source ends, with a number if that name is taken."""
    from handrail.batch.sources import canonical

    names: dict[str, str] = {}  # by lower case, as some file systems compare them
    for source in map(canonical, sources):
        last = re.split("[/:]", source.partition("#")[0].removesuffix("/.git").rstrip("/"))[-1]
        stem = re.sub(r"[^\w.-]", "-", last.removesuffix(".git")).strip(".-")[:60] or "job"
        name, number = stem, 1
        while name.lower() in names:
            name = f"{stem}-{(number := number + 1)}"
        names[name.lower()] = name
    return list(names.values())


def _succeeded(result: "JobResult") -> bool:
    return result.status == "finished" and result.verified is not False


def _fields(result: "JobResult") -> dict[str, Any]:
    return {name: value for name, value in asdict(result).items() if name != "grading"}


def _print_table(rows: "list[tuple[str, JobResult]]") -> None:
    from handrail.agent.events import Usage

    table = [("SOURCE", "STATUS", "VERIFIED", "PATCH", "USAGE")]
    for source, each in rows:
        verified = {True: "yes", False: "no", None: "-"}[each.verified]
        table.append((source, each.status, verified, each.patch or "-", str(each.usage)))
    click.echo("\n".join(columns(table)))
    for source, each in rows:
        if each.status != "finished" and each.message:
            click.echo(f"\n{one_line(source)}: {printable(each.message)}")
    total = sum((each.usage for _, each in rows), Usage())
    click.echo(f"\n{sum(_succeeded(each) for _, each in rows)} of {len(rows)} succeeded. {total}.")
