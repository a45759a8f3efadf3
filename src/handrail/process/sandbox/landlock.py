"""The Landlock backend, which needs no namespaces."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from handrail.process.sandbox import launcher
from handrail.process.sandbox.launcher import kernel
from handrail.process.sandbox.policy import SandboxPolicy


def lacks() -> tuple[str, ...]:
    later = {
        "truncation": kernel.ABI_TRUNCATE,
        "signals": kernel.ABI_SIGNALS,
        "Unix sockets": kernel.ABI_UNIX_SOCKETS,
    }
    missing = (name for name, version in later.items() if kernel.abi() < version)
    return "read-only mounts", "file modes", "private /tmp", *missing


def command(policy: SandboxPolicy, cwd: Path) -> list[str]:
    mode = "network" if policy.network else "loopback"
    return [*launcher.VARIABLES, *launcher.program(mode, policy.rules, policy.exceptions)]


def run_confined(work: Callable[[], None], writable: Iterable[Path]) -> None:
    """Call `work` in a thread that can write only these folders, if the kernel has Landlock."""
    if kernel.abi() < 2:  # the first version forbids every move between folders
        return work()
    rules = {"/": "read"} | dict.fromkeys(map(str, writable), "write")
    with ThreadPoolExecutor(1) as thread:
        thread.submit(kernel.restrict, rules).result()
        return thread.submit(work).result()
