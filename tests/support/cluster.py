"""A real Dask scheduler with two workers, in a network namespace that has only loopback."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.agent import eventually
from tests.support.loopback import UNSHARE

_HOLDER = """
from tests.support.loopback import bring_up_loopback
bring_up_loopback()
print(flush=True)
input()
"""


class Cluster:
    address = "tcp://127.0.0.1:8786"

    def __init__(self, holder, stack):
        self._holder, self._stack = holder, stack
        self.scheduler, self.workers = None, []

    def popen(self, argv, **options):
        """Start a program in the namespace, in a process group that ends with the cluster."""
        enter = ["nsenter", f"--target={self._holder}", "--user", "--net", "--preserve-credentials"]
        process = subprocess.Popen([*enter, *map(str, argv)], start_new_session=True, **options)
        self._stack.enter_context(process)
        self._stack.callback(_kill_group, process)
        return process


@contextlib.contextmanager
def cluster(folder, env=None, private=None):
    """Yield a `Cluster`. Only its workers get `env`, and to them the folder `private` is empty."""
    pytest.importorskip("distributed")
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    dask, log = [Path(sys.executable).with_name("dask")], folder / "dask.log"
    shared = ["--host", "127.0.0.1", "--no-dashboard"]
    with contextlib.ExitStack() as stack:
        hold = [*UNSHARE, sys.executable, "-c", _HOLDER]
        holder = stack.enter_context(subprocess.Popen(hold, cwd=Path(__file__).parents[2], **pipes))
        holder.stdout.readline()
        started = Cluster(holder.pid, stack)
        logged = {"stderr": stack.enter_context(log.open("ab")), "cwd": "/"}
        started.scheduler = started.popen([*dask, "scheduler", *shared], **logged)
        cover = 'mount -t tmpfs none "$0" && exec "$@"'
        hide = ["unshare", "--mount", "sh", "-c", cover, private] if private else []
        for number in range(2):
            (home := folder / f"worker-{number}").mkdir()
            options = ["--nthreads", "1", "--no-nanny", "--local-directory", home, *shared]
            variables = {**os.environ, "HOME": str(home), **(env or {})}
            command = [*hide, *dask, "worker", started.address, *options]
            started.workers.append(started.popen(command, env=variables, **logged))
        eventually(lambda: log.read_text().count("Registered to") == 2, 120)
        yield started


def _kill_group(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
