"""The Landlock backend, which needs no namespaces. It enforces a policy but for its exceptions."""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from handrail.process.sandbox import launcher
from handrail.process.sandbox.policy import SandboxPolicy

_SOURCE = Path(launcher.__file__).read_text()  # read now: the file may lie in the project
_START = "import os; exec(os.environ.pop('LAUNCHER'))"


def lacks() -> tuple[str, ...]:
    later = {
        "truncation": launcher.ABI_TRUNCATE,
        "signals": launcher.ABI_SIGNALS,
        "Unix sockets": launcher.ABI_UNIX_SOCKETS,
    }
    missing = (name for name, version in later.items() if launcher.abi() < version)
    return "protection within the project", "file modes", "private /tmp", *missing


def command(policy: SandboxPolicy, cwd: Path) -> list[str]:
    python = [os.path.realpath(sys.executable), "-I", "-S", "-c", _START]
    rules = (word for path, access in policy.rules.items() for word in (access, str(path)))
    network = "network" if policy.network else "loopback"
    return ["/usr/bin/env", f"LAUNCHER={_SOURCE}", *python, network, *rules, "--"]


def run_confined(work: Callable[[], None], writable: Iterable[Path]) -> None:
    """Call `work` in a thread that can write only these folders, if the kernel has Landlock."""
    if launcher.abi() < 2:  # the first version forbids every move between folders
        return work()
    rules = {"/": "read"} | dict.fromkeys(map(str, writable), "write")
    with ThreadPoolExecutor(1) as thread:
        thread.submit(launcher.restrict, rules).result()
        return thread.submit(work).result()
