"""The program of a process that does jobs: it reads orders, and sends events and reports."""

import asyncio
import gc
import sys
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

from handrail.agent.events import Event, Replied, Spent
from handrail.batch.execution import Execution
from handrail.batch.job import Order, Report


def serve(folder: Path, connection: Connection) -> None:
    def publish(event: Event) -> bool:
        connection.send(event)
        return not isinstance(event, Replied | Spent) or bool(connection.recv())

    while True:
        order: Order = connection.recv()
        order = replace(order, job=replace(order.job, hidden=(*order.job.hidden, folder.parent)))
        with TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
            try:
                report = asyncio.run(Execution(order, Path(scratch), publish).run())
            except Exception as error:  # noqa: BLE001 (it is the job's result)
                report = Report.of_error(order.job, error)
            connection.send(_without_scratch(report, scratch))  # and only then tidy up
        gc.collect()  # a job leaves large objects, but too few to set off a collection
        if not gc.get_freeze_count():
            gc.freeze()  # the libraries, which need not be searched again


def _without_scratch(report: Report, scratch: str) -> Report:
    """Have the message name the job in place of its clone, which will be gone when it is read."""
    result = report.result
    message = result.message.replace(f"{scratch}/project", result.name).replace(f"{scratch}/", "")
    return replace(report, result=replace(result, message=message))


if __name__ == "__main__":
    gc.set_threshold(20_000)  # as the command does
    with suppress(EOFError, ConnectionError):
        serve(Path(sys.argv[1]), Connection(int(sys.argv[2])))
