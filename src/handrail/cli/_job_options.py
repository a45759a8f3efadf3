"""The options and the progress bar of the commands that run many jobs."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from handrail.cli._options import agent_options, echo_stderr, replay_option

if TYPE_CHECKING:
    from handrail.batch.job import Job, JobResult

_NAMED = 10  # of the jobs that share a note
_POSITIVE = click.IntRange(1)


class Finite(click.FloatRange):
    """A range that refuses `nan` and `inf`, which pass its comparisons."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


_OPTIONS = (
    click.option(
        "--out",
        required=True,
        metavar="DIR",
        type=click.Path(file_okay=False, path_type=Path),
        help="Where the results go. The same command goes on from what is there.",
    ),
    click.option(
        "--jobs",
        "parallel",
        type=_POSITIVE,
        metavar="N",
        help="How many run at once. The default is 4, or all the cluster's threads.",
    ),
    click.option("--scheduler", metavar="URL", help="Run on this Dask scheduler's workers."),
    click.option(
        "--max-cost",
        type=Finite(0, min_open=True),
        metavar="USD",
        help="For the whole run, restarts included.",
    ),
    click.option(
        "--timeout",
        type=Finite(0, 1_000_000, min_open=True),
        default=3600,
        metavar="SECONDS",
        show_default=True,
        help="For each job, and again for its verifying command.",
    ),
    click.option(
        "--max-steps", type=_POSITIVE, default=500, metavar="N", show_default=True, help="Per job."
    ),
    agent_options,
    replay_option(type=click.Path(path_type=Path), help="Give each job the turns in FILE."),
)


def job_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that `run_with_progress` takes."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def run_with_progress(
    jobs: "Sequence[Job]",
    *,
    out: Path,
    parallel: int | None,
    scheduler: str | None,
    max_cost: float | None,
    timeout: float,
    replay: Path | None,
    **agent: Any,
) -> "list[JobResult]":
    """Return each job's result, in order. After Ctrl-C, the rest count as interrupted."""
    from rich import progress
    from rich.console import Console

    from handrail.agent.models.replay import ReplayModel
    from handrail.agent.options import ConversationOptions
    from handrail.batch.job import JobResult, Settings
    from handrail.batch.runner import run_jobs

    # Both raise now at what would fail every job.
    ConversationOptions(project=out, **agent)
    if replay:
        ReplayModel(replay)
    settings = Settings(replay=replay.read_bytes() if replay else None, **agent)
    console = Console(stderr=True)
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    bar = progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    )
    task, had_workers = bar.add_task("", total=len(jobs)), True

    def on_workers(threads: int) -> None:
        nonlocal had_workers
        if had_workers and not threads:
            echo_stderr(f"Waiting for a worker: dask worker {scheduler}")
        had_workers = bool(threads)

    results = {job.name: JobResult(name=job.name, status="interrupted", message="") for job in jobs}
    running = run_jobs(
        jobs,
        out,
        settings,
        parallel=parallel,
        scheduler=scheduler,
        max_cost=max_cost,
        timeout=timeout,
        on_workers=on_workers,
    )
    try:
        with bar, closing(running):
            for number, result in enumerate(running, 1):
                results[result.name] = result
                bar.advance(task)
                if bar.disable:
                    echo_stderr(f"[{number}/{len(jobs)}] {result.name}: {result.status}")
    except KeyboardInterrupt:
        echo_stderr("Interrupted. The same command goes on from here.")
    _print_notes(results.values())
    return list(results.values())


def _print_notes(results: "Iterable[JobResult]") -> None:
    noted: dict[str, list[str]] = {}
    for result in results:
        for note in result.notes:
            noted.setdefault(note, []).append(result.name)
    for note, names in noted.items():
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        echo_stderr(f"{', '.join(names[:_NAMED])}{more}: {note}")
