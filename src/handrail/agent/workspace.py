"""The tools' only access to files and processes, so that one policy can confine them all."""

import asyncio
import contextlib
import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from handrail import edits
from handrail.agent.confinement.hidden import walk
from handrail.agent.confinement.sandbox import Sandbox
from handrail.edits import journal
from handrail.errors import HandrailError
from handrail.guard.watchlist import MAX_ENTRIES
from handrail.process.runner import CommandResult, CommandRunner
from handrail.process.sandbox.policy import TMP, Access

MAX_BYTES = 10 * 1024 * 1024


class WorkspaceError(HandrailError):
    """The workspace cannot do this. The message is for the model."""


@dataclass(frozen=True, slots=True)
class Escalation:
    """What a call needs beyond the sandbox. Only the user can grant it."""

    reason: str  # for the user
    outside: bool = False  # a command runs with no sandbox
    network: bool = False  # a command runs in the sandbox, with the network
    paths: frozenset[Path] = frozenset()  # real paths that a file tool may write

    @property
    def is_for_command(self) -> bool:
        return self.outside or self.network


_NOTHING = Escalation("")
_granted = ContextVar("granted", default=_NOTHING)


@dataclass(frozen=True)
class Workspace:
    """Where an agent works. Paths are absolute, as `locate` returns them."""

    root: Path
    environment: Mapping[str, str]  # all that a child process gets
    output_folder: Path  # for command output that is too long for the model
    sandbox: Sandbox
    # Variables that a shell exports once it is confined, since some would steer the sandbox itself.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)

    def locate(self, given: str) -> Path:
        """Return the absolute form of a path that the model gave."""
        if "\0" in given:
            raise WorkspaceError("A path cannot contain a NUL character.")
        if given.partition("/")[0] == "~" and "HOME" in self.environment:
            given = self.environment["HOME"] + given[1:]
        return self.root / os.path.expanduser(given)

    def resolve(self, path: Path) -> Path:
        """Return the real path of the file that a command would find under this name."""
        return Path(os.path.realpath(self._on_host(path)))

    def contains(self, path: Path) -> bool:
        """Return whether `path` is in the project once links are followed."""
        return self.resolve(path).is_relative_to(self.root)

    def is_own(self, path: Path) -> bool:
        """Return whether reading `path` is harmless: it is in the project, or is saved output."""
        return self.contains(path) or self.resolve(self.output_folder) in self.resolve(path).parents

    def may_read(self, path: Path) -> bool:
        return self._access(self.resolve(path)) != "none"

    def escalation(self, written: Iterable[str]) -> Escalation | None:
        """Return what a file tool needs to write these paths, as the model gave them."""
        paths = {real for given in written for real in self._names(self.locate(given))}
        if not all(map(self.may_read, paths)):
            return None  # the call fails, whatever the answer
        causes = {path: cause for path in sorted(paths) if (cause := self._obstacle(path))}
        reason = " ".join(f"{path} {cause}." for path, cause in causes.items())
        return Escalation(reason, paths=frozenset(causes)) if causes else None

    @property
    def grant(self) -> Escalation:
        """What the user has agreed to for the current call. Nothing, while only planning."""
        return _NOTHING if self.sandbox.read_only else _granted.get()

    @contextlib.contextmanager
    def granted(self, escalation: Escalation | None) -> Iterator[None]:
        """Let the current task do what the user has agreed to."""
        token = _granted.set(escalation or _NOTHING)
        try:
            yield
        finally:
            _granted.reset(token)

    def exists(self, path: Path) -> bool:
        """Return whether the name is taken, even by a broken link."""
        return os.path.lexists(self._on_host(path))

    def is_folder(self, path: Path) -> bool:
        return self._on_host(path).is_dir()

    def list_folder(self, folder: Path) -> list[str]:
        """Return the sorted names, with a slash after each folder's."""
        with _pinned(self._readable(folder) / "_") as inside, os.scandir(inside.parent) as entries:
            return sorted(
                f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name
                for entry in entries
            )

    def read(self, path: Path, limit: int = MAX_BYTES) -> edits.File:
        if not (real := self._readable(path)).exists():
            raise WorkspaceError(f"{path} does not exist.")
        if not real.is_file():
            raise WorkspaceError(f"{path} is not a regular file.")
        with _pinned(real) as pinned, open(pinned, "rb", opener=_open_no_link) as file:
            status = os.fstat(file.fileno())
            if status.st_size > limit:
                raise WorkspaceError(
                    f"{path} is over the limit of {limit >> 20} MiB. Use the terminal for it."
                )
            return edits.File(file.read(), stat.S_IMODE(status.st_mode))

    def write(self, path: Path, data: bytes) -> None:
        """Write a file, keeping its attributes and links. A full disk leaves the old content."""
        real = self._writable(self.resolve(path))
        with _pinned(real, create=True) as pinned:
            if not os.path.lexists(pinned):
                _create(pinned, data)
            elif not os.access(pinned, os.W_OK):
                raise WorkspaceError(f"{real} is read-only.")
            else:
                edits.rewrite(pinned, edits.File(data, stat.S_IMODE(pinned.stat().st_mode)))

    def delete(self, path: Path) -> None:
        with _pinned(self._writable(self.resolve(path.parent) / path.name)) as pinned:
            pinned.unlink()

    def plan(self) -> edits.Plan:
        """Return an empty plan, for changing several files at once with `apply`."""
        return edits.Plan(self.root)

    def apply(self, plan: edits.Plan) -> None:
        for change in plan.changes:
            self._writable(change.path)
        if not self.sandbox.is_on:
            return edits.apply(plan)
        from handrail.process.sandbox.landlock import run_confined

        # A plan works by name, so the kernel stops it from following a link that appears meanwhile.
        run_confined(lambda: edits.apply(plan), [self.root, Path(journal.folder()).resolve()])

    def save_output(self, text: str, file: Path | None) -> Path:
        """Append to a file of command output, or start one. A failure deletes the file."""
        try:
            if file is None:
                self.output_folder.mkdir(0o700, parents=True, exist_ok=True)
                handle, name = tempfile.mkstemp(".txt", "output-", self.output_folder)
                os.close(handle)
                file = Path(name)
            with file.open("a", encoding="utf-8") as stream:
                stream.write(text)
        except OSError:
            if file:
                with contextlib.suppress(OSError):
                    file.unlink()  # give the space back
            raise
        return file

    async def spawn(
        self, argv: Sequence[str], *, cwd: Path, variables: Mapping[str, str], **options: Any
    ) -> asyncio.subprocess.Process:
        """Start a long-lived program in its own session. `options` are those of `Popen`."""
        environment = {**self.environment, **variables}
        if not shutil.which(argv[0], path=os.pathsep.join(os.get_exec_path(environment))):
            raise FileNotFoundError(errno.ENOENT, "not on PATH", argv[0])
        prefix = [] if self.grant.outside else self.sandbox.wrap(cwd, network=self.grant.network)
        return await asyncio.create_subprocess_exec(
            *prefix,
            *argv,
            cwd=self._on_host(cwd),
            env=environment,
            start_new_session=True,
            **options,
        )

    async def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float,
        stdin: bytes = b"",
        cwd: Path | None = None,
        network: bool = False,
        search: bool = False,
    ) -> CommandResult:
        """Run a shell command or an argv in the sandbox, and kill it at the timeout."""
        cwd = cwd or self.root
        argv = ["/bin/sh", "-c", command] if isinstance(command, str) else command
        confined = [*self.sandbox.wrap(cwd, network=network, search=search), *argv]
        with contextlib.closing(CommandRunner(self._on_host(cwd), self.environment)) as processes:
            return await processes.run(
                'exec "$@"', arguments=confined, timeout=timeout, stdin=stdin
            )

    def _on_host(self, path: Path) -> Path:
        """Return where a path in the commands' private /tmp really is. Others stay as they are."""
        if path.is_relative_to(TMP) and not path.is_relative_to(self.root):
            now, plain = self.sandbox.confinement(), Path(os.path.normpath(path))
            if now and now.policy.private_tmp and now.policy.is_replaced(plain):
                private = now.policy.private_tmp / plain.relative_to(TMP)
                top = Path(*plain.parts[:3])
                is_users = os.path.lexists(top) and not os.path.lexists(private)
                return path if is_users else private
        return path

    def _names(self, path: Path) -> tuple[Path, Path]:
        """Return the real path of a name itself, and of what it links to."""
        return self.resolve(path.parent) / path.name, self.resolve(path)

    def _access(self, real: Path) -> Access:
        if not (now := self.sandbox.confinement()):
            return "write"
        # In this process, /proc would show Handrail's own keys and files.
        return "none" if real.parts[1:2] == ("proc",) else now.policy.access(real)

    def _readable(self, path: Path) -> Path:
        if self._access(real := self.resolve(path)) == "none":
            raise WorkspaceError(f"The sandbox hides {path}. Ask the user for what you need.")
        return real

    def _writable(self, real: Path) -> Path:
        self._readable(real)
        if real not in self.grant.paths and (cause := self._obstacle(real)):
            raise WorkspaceError(f"The sandbox does not allow this: {real} {cause}.")
        return real

    def _obstacle(self, real: Path) -> str:
        """Return why the sandbox stops a write to a path, or "" if it does not."""
        if not (now := self.sandbox.confinement()):
            return ""
        if self._access(real) == "write":
            return "has a hard link that may lead elsewhere" if self._links_out(real) else ""
        if not real.is_relative_to(self.root):
            return "is outside the project"
        return "can run code outside the sandbox" if now.writes else "is in a read-only project"

    def _links_out(self, real: Path) -> bool:
        """Return whether a file has a name that is not a writable one in the project."""
        if not os.path.isfile(real) or (status := real.lstat()).st_nlink == 1:
            return False
        entries = islice(walk(self.root), MAX_ENTRIES)
        names = (Path(entry.path) for entry in entries if entry.inode() == status.st_ino)
        return sum(self._access(name) == "write" for name in names) < status.st_nlink


@contextlib.contextmanager
def _pinned(real: Path, *, create: bool = False) -> Iterator[Path]:
    """Yield a name for a real path that holds even if a command swaps a folder for a link."""
    if not os.path.isdir("/proc/self/fd"):
        if create:
            real.parent.mkdir(parents=True, exist_ok=True)
        yield real
        return
    flags = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", flags)
    try:
        for name in real.parent.parts[1:]:
            if create and not os.access(name, os.F_OK, dir_fd=folder):
                os.mkdir(name, dir_fd=folder)
            parent, folder = folder, os.open(name, flags, dir_fd=folder)
            os.close(parent)
        yield Path(f"/proc/self/fd/{folder}", real.name)
    except OSError as error:
        error.filename = error.filename and str(real)
        raise
    finally:
        os.close(folder)


def _open_no_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _create(path: Path, data: bytes) -> None:
    file = path.open("xb")
    try:
        with file:
            file.write(data)
    except OSError:
        path.unlink(missing_ok=True)
        raise
