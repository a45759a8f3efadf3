"""Ending every process that a conversation started, even if Handrail itself is killed.

Each process inherits a marker variable, which neither nohup nor setsid removes. A sleeping /bin/sh
holds a pipe from us. If the pipe closes, we have died, and the shell runs this module.
"""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterable

import psutil

from handrail.shell.programs import SHELLS

GRACE = 1.0  # seconds between asking a process to end and killing it


class ProcessReaper:
    def __init__(self) -> None:
        self.marker_variable = f"HANDRAIL_OWNER_{secrets.token_hex(8)}"
        self._watcher: subprocess.Popen[bytes] | None = None

    def start_watchdog(self) -> None:
        sweep = [sys.executable, "-P", "-m", __name__, self.marker_variable]
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _; exec "$@"', "sh", *sweep],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )

    def kill_all(self) -> None:
        _end_marked(self.marker_variable)
        if self._watcher:
            with self._watcher:
                self._watcher.kill()


def _end_marked(mark: str) -> None:
    for _ in range(3):  # again, for those that were forked meanwhile
        marked = [pid for pid in psutil.pids() if _has_mark(pid, mark)]
        if not marked:
            return
        end_processes(*marked)


def end_processes(*pids: int) -> None:
    """End these processes and their descendants."""
    processes = _with_descendants(pids)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.terminate()
            process.send_signal(signal.SIGHUP)  # an interactive bash ignores SIGTERM
    _kill_after_grace(processes)


def interrupt_processes(*pids: int) -> None:
    """End these processes and their descendants as by Ctrl-C, so that each can report."""
    processes = _with_descendants(pids)
    for process in processes:  # parents first, or one might start its next step
        with contextlib.suppress(psutil.Error):
            process.send_signal(signal.SIGTERM if _would_go_on(process) else signal.SIGINT)
    _kill_after_grace(processes)


def _would_go_on(process: psutil.Process) -> bool:
    """Return whether it is a shell, or ignores Ctrl-C, as any program does inside `system()`."""
    with contextlib.suppress(OSError), open(f"/proc/{process.pid}/status", "rb") as status:
        ignored = int(status.read().partition(b"\nSigIgn:")[2].split()[0], 16)
        if ignored >> (signal.SIGINT - 1) & 1:
            return True
    return os.path.basename(process.exe()) in SHELLS


def children_of(pid: int) -> list[int]:
    """Return the children of a process that has one thread, or starts them from its first."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{pid}/children", "rb", 0) as listed:
        return list(map(int, listed.read().split()))  # psutil would read every process
    with contextlib.suppress(psutil.Error):
        return [child.pid for child in psutil.Process(pid).children()]
    return []


def _with_descendants(pids: Iterable[int]) -> list[psutil.Process]:
    """Return the processes, each before its descendants."""
    processes: list[psutil.Process] = []
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            processes += (process, *process.children(recursive=True))
    return list(dict.fromkeys(processes))


def _kill_after_grace(processes: list[psutil.Process]) -> None:
    # Not psutil.wait_procs: it would reap the children that asyncio is waiting for.
    deadline = time.monotonic() + GRACE
    while (processes := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.005)
    for process in _with_descendants(process.pid for process in processes):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _has_mark(pid: int, mark: str) -> bool:
    try:
        return mark in psutil.Process(pid).environ()
    except (psutil.Error, OSError):
        return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    _end_marked(sys.argv[1])
