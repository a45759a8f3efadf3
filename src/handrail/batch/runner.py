"""Running many jobs, here or on a cluster, and going on from where an earlier run stopped."""

import hashlib
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path
from typing import Protocol

from handrail.agent.models.choice import choose_model, resolve_endpoint
from handrail.batch.job import OVER_BUDGET, TIMEOUT, Job, JobResult, Order, Report, Settings
from handrail.batch.output import Output
from handrail.batch.processes import ProcessPool, Run
from handrail.batch.sources import canonical, locate

_UNPRICED = "Stopped: the model has no known price, so --max-cost cannot be kept."


class _Workers(Protocol):
    def threads(self) -> int: ...
    def run(self, order: Order, is_cancelled: Callable[[], bool]) -> Report: ...
    def close(self) -> None: ...


class _ThisMachine:
    def __init__(self, output: Output) -> None:
        self._output, self._processes = output, ProcessPool()

    def threads(self) -> int:
        return 4  # jobs mostly wait for the model

    def run(self, order: Order, is_cancelled: Callable[[], bool]) -> Report:
        return self._processes.run(order, Run(self._output.charge, is_cancelled))

    def close(self) -> None:
        self._processes.close()


def run_jobs(
    jobs: Sequence[Job],
    out: Path,
    settings: Settings | None = None,
    *,
    parallel: int | None = None,
    scheduler: str | None = None,
    max_cost: float | None = None,
    timeout: float = TIMEOUT,
    on_workers: Callable[[int], object] = lambda _: None,
) -> Generator[JobResult, None, None]:
    """Yield each job's result as it ends, those of earlier runs first. Closing ends the jobs.

    `on_workers` is told, about once a second, how many jobs the workers can take at once.
    """
    settings, out, cancelled = settings or Settings(), out.resolve(), threading.Event()
    if not (scheduler or settings.replay):
        choice = choose_model(settings.model, settings.base_url, environment=os.environ)
        resolve_endpoint(choice, os.environ)  # since a missing key would fail every job
        settings = replace(settings, model=choice.model)

    def attempt(workers: _Workers, job: Job) -> Report:
        if not output.charge(0):
            return Report.failed(job, "cost_limit", OVER_BUDGET)
        try:
            origin = locate(job.source, travels=bool(scheduler), timeout=timeout)
            sent = replace(job, source=None, hidden=(*job.hidden, out))
            report = workers.run(Order(sent, origin, settings, timeout), cancelled.is_set)
        except Exception as error:  # noqa: BLE001 (it is the job's result)
            return Report.of_error(job, error)
        notes = (*origin.notes, *report.result.notes)
        return replace(report, result=replace(report.result, notes=notes))

    def complete(workers: _Workers, job: Job) -> JobResult:
        report = attempt(workers, job)
        if report.result.status == "cost_limit" and output.spent == math.inf:
            report = replace(report, result=replace(report.result, message=_UNPRICED))
        if report.result.status in ("cost_limit", "interrupted") and not report.events:
            return report.result  # it never started, so what an earlier attempt left stays
        return output.save(report, _fingerprint(job, settings))

    with closing(Output(out, max_cost)) as output:
        untrusted = replace(settings, trust=False)
        kept = [
            output.settled(job.name, _fingerprint(job, settings), _fingerprint(job, untrusted))
            for job in jobs
        ]
        waiting = deque(job for job, result in zip(jobs, kept, strict=True) if not result)
        yield from filter(None, kept)
        if not waiting:
            return
        running: set[Future[JobResult]] = set()
        workers = _connect(scheduler, output)
        with closing(workers), ThreadPoolExecutor(len(waiting)) as threads:
            try:
                while waiting or running:
                    on_workers(capacity := workers.threads())
                    while waiting and len(running) < (parallel or capacity or 1):
                        running.add(threads.submit(complete, workers, waiting.popleft()))
                    done, running = wait(running, 1, FIRST_COMPLETED)
                    yield from (future.result() for future in done)
            finally:
                cancelled.set()


def _connect(scheduler: str | None, output: Output) -> _Workers:
    if scheduler is None:
        return _ThisMachine(output)
    from handrail.batch.cluster import Cluster  # an extra

    return Cluster(scheduler, output)


def _fingerprint(job: Job, settings: Settings) -> str:
    """Return a digest of all that makes a job the same job. Limits and workers are not in it."""
    job = replace(job, source=job.source and canonical(job.source), hidden=())
    values = {
        each.name: getattr(part, each.name) for part in (job, settings) for each in fields(part)
    }
    # What is not set is left out, so that a new option does not orphan earlier results.
    given = {k: sorted(v.items()) if isinstance(v, Mapping) else v for k, v in values.items() if v}
    return hashlib.sha256(ascii(sorted(given.items())).encode()).hexdigest()
