"""The processes that do jobs, one at a time each, so that a crash or a hang costs only its job."""

import math
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue

from handrail.agent.events import Event, Replied, Spent, Usage
from handrail.batch.clone import clones_folder
from handrail.batch.job import OVER_BUDGET, Order, Report

POLL_SECONDS = 0.2
_GRACE_SECONDS = 30  # for a process to stop by itself at its time limits
# It acts when its stdin closes, and so also if we are killed.
_JANITOR = 'read -r _; kill -s KILL -- "-$1"; chmod -R u+rwX "$2"; rm -rf "$2"'


@dataclass(frozen=True, slots=True)
class Run:
    """What a job needs of the run that it is part of."""

    charge: Callable[[float], bool]  # adds dollars, and returns whether there is money left
    is_cancelled: Callable[[], bool]


class ProcessPool:
    """Runs orders from any thread. A process is kept for the next, since it takes long to start."""

    def __init__(self) -> None:
        self._idle: SimpleQueue[_Process] = SimpleQueue()

    def run(self, order: Order, run: Run) -> Report:
        for _ in range(2):
            if not run.charge(0):
                return Report.failed(order.job, "cost_limit", OVER_BUDGET)
            try:
                process = self._idle.get_nowait()
            except Empty:
                process = _Process()
            events: list[Event] = []
            try:
                report = process.run(order, run, events)
            except TimeoutError:
                report = Report.failed(order.job, "timeout", "It hung, and was killed.")
            except InterruptedError:
                report = Report.failed(order.job, "interrupted", "Interrupted.")
            except (EOFError, ConnectionError):
                report = Report.failed(order.job, "error", "Its process died, twice.")
            else:
                self._idle.put(process)
                return replace(report, events=events)
            process.close()
            if report.result.status != "error":
                break
        usage = sum((each.usage for each in events if isinstance(each, Replied | Spent)), Usage())
        return Report(replace(report.result, usage=usage), events)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()


class _Process:
    def __init__(self) -> None:
        folder = tempfile.mkdtemp(dir=clones_folder())
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "handrail.batch.worker", folder, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, "sh", str(self._process.pid), folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.environ.get("PATH", os.defpath)},
            start_new_session=True,
        )

    def run(self, order: Order, run: Run, events: list[Event]) -> Report:
        deadline = time.monotonic() + 2 * order.timeout + _GRACE_SECONDS  # verifying has its own
        self._connection.send(order)
        while not run.is_cancelled():
            if time.monotonic() > deadline:
                raise TimeoutError
            if self._connection.poll(POLL_SECONDS):
                if isinstance(message := self._connection.recv(), Report):
                    return message
                events.append(message)
                if isinstance(message, Replied | Spent):
                    cost = message.usage.cost_usd
                    self._connection.send(run.charge(math.inf if cost is None else cost))
        raise InterruptedError

    def close(self) -> None:
        self._janitor.communicate()
        self._process.wait()
        self._connection.close()
