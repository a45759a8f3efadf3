"""Choosing a backend: the first under which a write inside works and a write outside fails."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from handrail.process.sandbox import bubblewrap, seatbelt
from handrail.process.sandbox.policy import Access, SandboxPolicy

_PROBE_TIMEOUT = 20  # seconds
_NO_NAMESPACES = re.compile("namespace|uid map|loopback")  # in bubblewrap's errors


@dataclass(frozen=True, slots=True)
class Backend:
    name: str
    command: Callable[[SandboxPolicy, Path], list[str]]  # the words before a program, given its cwd
    lacks: tuple[str, ...] = ()
    overlays: tuple[Path, ...] = ()  # the caches that it can overlay


@cache
def find_backend(bwrap: str | None, caches: tuple[Path, ...]) -> Backend | str:
    """Return the best backend that works here, or else why none does."""
    failures = {} if bwrap or sys.platform == "darwin" else {"bubblewrap": "it is not on PATH"}
    for backend in _candidates(bwrap, caches):
        if _NO_NAMESPACES.search(failures.get(backend.name, "")):
            continue  # no other options would help
        if not (failure := _probe(backend)):
            return backend
        failures[backend.name] = failure
    return "; ".join(f"{name}: {failure}" for name, failure in failures.items())


def _candidates(bwrap: str | None, caches: tuple[Path, ...]) -> Iterator[Backend]:
    if sys.platform == "darwin":
        yield Backend("sandbox-exec", seatbelt.command, seatbelt.LACKS)
        return
    if bwrap:
        for overlays in dict.fromkeys((caches, ())):  # an old one has no overlays
            yield Backend("bubblewrap", partial(bubblewrap.command, bwrap), overlays=overlays)
        alone = partial(bubblewrap.command, bwrap, launch=False)
        yield Backend("bubblewrap", alone, ("protection of missing files and links",))
    from handrail.process.sandbox import landlock

    yield Backend("landlock", landlock.command, landlock.lacks())


def _probe(backend: Backend) -> str:
    """Return what is wrong with a backend, or "" if it confines a write."""
    try:
        with tempfile.TemporaryDirectory(prefix="handrail-probe-") as name:
            outside = Path(name).resolve()
            inside = outside / "inside"
            inside.mkdir()
            rules: dict[Path, Access] = {outside: "read", inside: "write"}
            policy = SandboxPolicy(rules, {inside / "kept": "read"}, overlays=backend.overlays)
            done = subprocess.run(
                [*backend.command(policy, inside), "/bin/sh", "-c", "echo >made; echo >../made"],
                cwd=inside,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PROBE_TIMEOUT,
            )
            if (outside / "made").exists():
                return "it let a write outside through"
            if (inside / "made").exists():
                return ""
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it ran nothing"
