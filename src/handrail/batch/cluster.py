"""Running jobs on the workers of a Dask scheduler. This is the only module that imports Dask."""

import asyncio
import logging
import pickle
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import wait
from typing import Any

from handrail.batch.job import Order, Report
from handrail.batch.output import Output
from handrail.batch.processes import POLL_SECONDS, ProcessPool, Run
from handrail.errors import HandrailError, MissingExtraError

try:
    import dask.config
    import distributed
except ImportError:
    raise MissingExtraError("--scheduler", "cluster") from None

_Client: Any = distributed.Client  # it has no type hints
_PROCESSES = ProcessPool()  # a Dask worker's, which stay warm for as long as it lives
_CONNECT_SECONDS = 10


class Cluster:
    """The scheduler keeps the run's total cost, and passes each charge on to `output`."""

    def __init__(self, address: str, output: Output) -> None:
        # A task may hold a repository, and unlike scattered data it outlives a worker. So large
        # tasks are expected, and must not be kept in the log of recent messages.
        admin = {"large-graph-warning-threshold": "1 TB", "low-level-log-length": 0}
        dask.config.set({f"distributed.admin.{name}": value for name, value in admin.items()})
        logging.getLogger("distributed.client").disabled = True  # it logs tracebacks that we raise
        try:
            self._client = _Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HandrailError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._id, self._max_cost = f"handrail-{uuid.uuid4()}", output.max_cost
        self._client.set_metadata(self._id, output.spent)
        self._client.subscribe_topic(self._id, lambda event: output.charge(event[1]))

    def threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except (OSError, RuntimeError):
            raise HandrailError("Lost the scheduler. The same command goes on from here.") from None

    def run(self, order: Order, is_cancelled: Callable[[], bool]) -> Report:
        """Wait for a worker to do the job. Dask gives it to another if that one is lost."""
        arguments = pickle.dumps(order), self._id, self._max_cost
        # The scheduler never forgets a group of tasks, and the key's first part names the group.
        future = self._client.submit(_work, *arguments, key=("handrail", uuid.uuid4().hex))
        # `future.result(timeout)` would start the report's download afresh at each timeout.
        report = asyncio.run_coroutine_threadsafe(_fetch(future), self._client.loop.asyncio_loop)
        try:
            while not is_cancelled():
                if wait([report], POLL_SECONDS).done:
                    return report.result()
        except distributed.KilledWorker:
            return Report.failed(order.job, "error", "Each worker that it ran on was lost.")
        finally:
            report.cancel()
            future.release()
        return Report.failed(order.job, "interrupted", "Interrupted.")

    def close(self) -> None:
        self._client.close()


async def _fetch(report: Awaitable[Report]) -> Report:
    return await report


def _work(order: bytes, run_id: str, max_cost: float | None) -> Report:
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def charge(dollars: float) -> bool:
        total = _Client.run_on_scheduler(distributed.get_client(), _add_cost, run_id, dollars)
        return max_cost is None or total < max_cost

    # Dask cannot stop a thread. It marks the task once its client has let go of it, or has died.
    return _PROCESSES.run(pickle.loads(order), Run(charge, lambda: task.state == "cancelled"))


def _add_cost(run_id: str, dollars: float, dask_scheduler: Any) -> float:
    total: float = dask_scheduler.get_metadata([run_id]) + dollars
    if dollars:
        dask_scheduler.set_metadata([run_id], total)
        dask_scheduler.log_event(run_id, dollars)
    # Every job comes by here. The logs would keep 1,000 messages a worker, repositories and all.
    for stream in dask_scheduler.stream_comms.values():
        stream.recent_message_log.clear()
    return total
