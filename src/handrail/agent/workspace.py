"""The tools' only access to files and processes, so that one policy can confine them all."""

import asyncio
import contextlib
import os
import shlex
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from handrail import edits
from handrail.agent.sandboxing import Sandbox
from handrail.errors import HandrailError
from handrail.process.runner import CommandResult, CommandRunner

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


@dataclass(frozen=True)
class Workspace:
    """Where an agent works. Paths are absolute, as `locate` returns them."""

    root: Path
    environment: Mapping[str, str]  # all that a child process gets
    output_folder: Path  # for command output that is too long for the model
    sandbox: Sandbox = field(default_factory=Sandbox)

    def locate(self, given: str) -> Path:
        """Return the absolute form of a path that the model gave."""
        if "\0" in given:
            raise WorkspaceError("A path cannot contain a NUL character.")
        if given.partition("/")[0] == "~" and "HOME" in self.environment:
            given = self.environment["HOME"] + given[1:]
        return self.root / os.path.expanduser(given)

    def resolve(self, path: Path) -> Path:
        return Path(os.path.realpath(path))

    def contains(self, path: Path) -> bool:
        """Return whether `path` is in the project once links are followed."""
        return self.resolve(path).is_relative_to(self.root)

    def is_own(self, path: Path) -> bool:
        """Return whether reading `path` is harmless: it is in the project, or is saved output."""
        return self.contains(path) or self.resolve(path).parent == self.resolve(self.output_folder)

    def escalation(self, written: Iterable[str]) -> Escalation | None:
        """Return what a file tool needs to write these paths, as the model gave them."""
        return None

    @contextlib.contextmanager
    def granted(self, escalation: Escalation | None) -> Iterator[None]:
        """Let the current task do what the user has agreed to."""
        yield

    def exists(self, path: Path) -> bool:
        """Return whether the name is taken, even by a broken link."""
        return os.path.lexists(path)

    def is_folder(self, path: Path) -> bool:
        return path.is_dir()

    def list_folder(self, folder: Path) -> list[str]:
        """Return the sorted names, with a slash after each folder's."""
        with os.scandir(folder) as entries:
            return sorted(
                f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name
                for entry in entries
            )

    def read(self, path: Path) -> edits.File:
        if not path.exists():
            raise WorkspaceError(f"{path} does not exist.")
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise WorkspaceError(f"{path} is not a regular file.")
        if status.st_size > MAX_BYTES:
            raise WorkspaceError(f"{path} is over the limit of 10 MiB. Use the terminal for it.")
        return edits.File(path.read_bytes(), stat.S_IMODE(status.st_mode))

    def write(self, path: Path, data: bytes) -> None:
        """Write a file, keeping its attributes and links. A full disk leaves the old content."""
        path = self.resolve(path)
        if not path.exists():
            _create(path, data)
        elif not os.access(path, os.W_OK):
            raise WorkspaceError(f"{path} is read-only.")
        else:
            edits.rewrite(path, edits.File(data, stat.S_IMODE(path.stat().st_mode)))

    def delete(self, path: Path) -> None:
        path.unlink()

    def plan(self) -> edits.Plan:
        """Return an empty plan, for changing several files at once with `apply`."""
        return edits.Plan(self.root)

    def apply(self, plan: edits.Plan) -> None:
        edits.apply(plan)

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
        return await asyncio.create_subprocess_exec(
            *argv, cwd=cwd, env=environment, start_new_session=True, **options
        )

    async def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float,
        stdin: bytes = b"",
        cwd: Path | None = None,
        network: bool = False,
    ) -> CommandResult:
        """Run a shell command or an argv in the sandbox, and kill it at the timeout."""
        if not isinstance(command, str):
            command = shlex.join(["exec", *command])
        with contextlib.closing(CommandRunner(cwd or self.root, self.environment)) as processes:
            return await processes.run(command, timeout=timeout, stdin=stdin)


def _create(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.write_bytes(data)
    except OSError:
        path.unlink(missing_ok=True)
        raise
