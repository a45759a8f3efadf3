"""A conversation's sandbox: its policy, its private folders, and the backend that enforces it."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from handrail.agent.confinement.caches import existing_caches, private_caches
from handrail.agent.confinement.rules import (
    Site,
    build_policy,
    policies_of,
    visible_path,
    with_private_tmp,
)
from handrail.git import config_variables
from handrail.process.sandbox.backends import Backend, find_backend
from handrail.process.sandbox.policy import Access, SandboxMode, SandboxPolicy, SandboxStatus

# Without the line that `close` sends, Handrail was killed, and the reaper needs a moment first.
_REMOVE_LATER = 'read -r _ || sleep 2; chmod -R u+rwX "$1"; rm -rf "$1"'


@dataclass(frozen=True, eq=False)
class Confinement:
    """A policy as it was built at one time. A shell stays under the one that it started with."""

    policy: SandboxPolicy
    variables: Mapping[str, str]
    writes: bool
    inodes: Mapping[str, int]  # of what it rests on: a mount is lost when its file is replaced

    def is_stale(self) -> bool:
        return any(_inode(path) != inode for path, inode in self.inodes.items())


class Sandbox:
    """Shared by an agent and its sub-agents. It makes nothing until a tool needs it."""

    def __init__(
        self,
        root: Path,
        *,
        mode: SandboxMode,
        network: bool,
        environment: Mapping[str, str],
        trusted: bool,
        readable: Sequence[Path] = (),
        hidden: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        """`trusted` is whether the project's policy is. `readable` are folders of saved output.

        No policy file can open a `hidden` folder. The project may lie in one, and stays usable.
        """
        self.read_only = False  # for planning: it holds even if the mode is off
        self._root, self._mode, self._network = root, mode, network or mode == "off"
        self._environment, self._readable = environment, readable
        self._home = Path(os.path.realpath(environment.get("HOME") or Path.home()))
        withheld = {Path(os.path.realpath(path)) for path in hidden} - {root}
        self._site = Site(root, self._home, environment, policies_of(root), trusted, withheld, {})
        self._current: Confinement | None = None
        self._janitor: subprocess.Popen[bytes] | None = None

    @property
    def is_on(self) -> bool:
        return self._mode != "off" or self.read_only

    @property
    def backend(self) -> Backend | None:
        return self._found if self.is_on and isinstance(self._found, Backend) else None

    @property
    def status(self) -> SandboxStatus:
        if backend := self.backend:
            mode = "read-only" if self.read_only else self._mode
            return SandboxStatus(mode, backend.name, self._network, backend.lacks)
        return SandboxStatus(self._mode, "none", network=True)

    @property
    def remedies(self) -> str:
        return (
            f"No sandbox works here ({self._found}). Install bubblewrap and let it make user "
            "namespaces, or use Linux 5.14 or later with Landlock on. If this machine is itself "
            "disposable, pass --sandbox off."
        )

    def confinement(self) -> Confinement | None:
        """Return what is in force, built anew if the mode or a protected file has changed."""
        if not self.is_on:
            return None
        writes, last = self._mode == "workspace" and not self.read_only, self._current
        if not last or last.writes != writes or last.is_stale():
            self._current = self._build(writes)
        return self._current

    def wrap(self, cwd: Path, *, network: bool = False, search: bool = False) -> list[str]:
        """Return the words that confine the program after them. With no backend there are none.

        The caller of a `search` leaves out hidden files, so Landlock need not check each `open`.
        """
        if not (self.backend and (now := self.confinement())):
            return []
        policy = replace(now.policy, network=network or self._network)
        if search and self.backend.name == "landlock":
            policy = replace(policy, exceptions=dict.fromkeys(policy.exceptions, "read"))
        settings = (f"{name}={value}" for name, value in now.variables.items())
        return [*self.backend.command(policy, cwd), "/usr/bin/env", *settings]

    def close(self) -> None:
        """Remove the private folders."""
        if janitor := self._janitor:
            self._janitor = None
            janitor.communicate(b"\n")

    @cached_property
    def _found(self) -> Backend | str:
        # Not from the project, where a command could have put its own.
        folders = filter(os.path.isabs, os.get_exec_path(self._environment))
        programs = filter(None, (shutil.which("bwrap", path=folder) for folder in folders))
        bwrap = next((p for p in programs if self._root not in Path(p).resolve().parents), None)
        return find_backend(bwrap, existing_caches(self._home, self._environment))

    @cached_property
    def _private(self) -> tuple[Path, dict[str, str]]:
        """The folder that holds the private ones, and the variables that point to them."""
        folder = Path(tempfile.mkdtemp(prefix="handrail-")).resolve()
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", _REMOVE_LATER, "sh", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.defpath},
            start_new_session=True,
        )
        for name in ("tmp", "system-tmp", "cache"):
            (folder / name).mkdir()
        overlays = self.backend.overlays if self.backend else ()
        variables = private_caches(self._home, self._environment, overlays, folder / "cache")
        if "/run/" in self._environment.get("PATH", ""):
            variables["PATH"] = visible_path(self._environment)
        options = {}
        if self.backend and "private /tmp" in self.backend.lacks:  # Java ignores TMPDIR
            options["JAVA_TOOL_OPTIONS"] = f'"-Djava.io.tmpdir={folder}/tmp"'
        if self.backend and self.backend.name == "landlock":  # where root cannot give files away
            options["TAR_OPTIONS"] = "--no-same-owner"
        variables |= {n: f"{first} {self._environment.get(n, '')}" for n, first in options.items()}
        # Chromium does not start unless it can write its profile.
        variables["CHROME_CONFIG_HOME"] = str(folder / "cache")
        return folder, variables | {"TMPDIR": str(folder / "tmp")}

    def _build(self, writes: bool) -> Confinement:
        folder, variables = self._private
        own: dict[Path, Access] = {folder / n: "write" for n in ("tmp", "system-tmp", "cache")}
        for path in self._readable:
            with suppress(OSError):  # it can be shown only if it exists
                path.mkdir(0o700, parents=True, exist_ok=True)
            own[path.resolve()] = "read"
        site = replace(self._site, own=own)
        policy, ignored = build_policy(site, writes=writes)
        anchors = [self._root / ".git"]
        if self.backend and self.backend.name == "bubblewrap":
            policy = with_private_tmp(policy, site, folder / "system-tmp")
            overlays = (path for path in self.backend.overlays if policy.access(path) == "read")
            policy = replace(policy, overlays=tuple(overlays))
            masks = (path for path, access in policy.rules.items() if access == "none")
            # One that the user makes later needs a mount too. Python's names are too many to watch.
            anchors += (p for p in policy.exceptions if p.suffix != ".py" or os.path.lexists(p))
            anchors += site.withheld
            anchors += (path for path in masks if os.path.isfile(path))
        if ignored:
            (folder / "gitignore").write_bytes(os.fsencode(ignored))
            setting = {"core.excludesFile": str(folder / "gitignore")}
            variables = variables | config_variables(setting, self._environment)
        inodes = {str(path): _inode(str(path)) for path in anchors}
        return Confinement(policy, variables, writes, inodes)


def _inode(path: str) -> int:
    try:  # most are missing, and `access` says so without the cost of an exception
        return os.lstat(path).st_ino if os.access(path, os.F_OK, follow_symlinks=False) else 0
    except OSError:
        return 0
