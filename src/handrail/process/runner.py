"""Running one shell command that may hang, flood its output or leave children behind."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

KEPT_BYTES = 512 * 1024  # of each end of each stream
_FLOOD = 64 * 1024  # characters
_LAST_WORDS = 0.1  # seconds for pipes to close once the shell has gone


@dataclass(frozen=True, slots=True)
class Completed:
    exit_code: int | None  # None: it was killed at its timeout
    stdout: str = ""
    stderr: str = ""

    @property
    def flooded(self) -> bool:
        return len(self.stdout) > _FLOOD


class _Ends:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self.data = bytearray()

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        if len(self.data) > 2 * KEPT_BYTES:
            del self.data[KEPT_BYTES:-KEPT_BYTES]

    def text(self) -> str:
        return self.data.decode(errors="replace")


class _Listener(asyncio.SubprocessProtocol):
    """Tells the shell's exit from the end of its pipes, which a child can hold for ever."""

    def __init__(self) -> None:
        self.transport: asyncio.SubprocessTransport | None = None
        self.streams = {1: _Ends(), 2: _Ends()}
        self.exited = asyncio.Event()
        self.closed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.streams[fd].add(data)

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


class Processes:
    """Runs commands, each in a process group of its own, until closed."""

    def __init__(self, cwd: Path, environment: Mapping[str, str]) -> None:
        self._cwd = cwd
        self._environment = environment
        self._open: dict[asyncio.SubprocessTransport, _Listener] = {}

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        stdin: bytes = b"",
        variables: Mapping[str, str] | None = None,
        arguments: Sequence[str] = (),
    ) -> Completed:
        argv = ["/bin/sh", "-c", command, "sh", *arguments]
        environment = {**self._environment, **(variables or {})}
        listener = _Listener()
        starting = asyncio.get_running_loop().subprocess_exec(
            lambda: listener, *argv, cwd=self._cwd, env=environment, start_new_session=True
        )
        try:
            await to_the_end(starting)
            assert listener.transport
            pipe = cast(asyncio.WriteTransport, listener.transport.get_pipe_transport(0))
            pipe.write(stdin)
            pipe.close()
            await happens_within(timeout, listener.exited)
            exit_code = listener.transport.get_returncode()
        except (OSError, ValueError) as error:
            return Completed(127, stderr=f"could not start: {error}")
        finally:  # also when cancelled
            if listener.transport:
                await self._end(listener.transport, listener)
        stdout, stderr = listener.streams.values()
        return Completed(exit_code, stdout.text(), stderr.text())

    def close(self) -> None:
        while self._open:
            transport, listener = self._open.popitem()
            if not listener.closed.is_set():
                _kill_group(transport)
            transport.close()

    async def _end(self, transport: asyncio.SubprocessTransport, listener: _Listener) -> None:
        self._open[transport] = listener
        if transport.get_returncode() is None:
            _kill_group(transport)
            await happens_within(1, listener.exited)
        # Closing pipes that are held would kill, by SIGPIPE, a server that the hook meant to start.
        if await happens_within(_LAST_WORDS, listener.closed):
            transport.close()
            self._open.pop(transport, None)


async def to_the_end(work: Awaitable[object]) -> None:
    """A cancellation waits for `work`.

    Cancelled while it starts a process, asyncio kills that one alone, and then waits for as long
    as any of its children holds a pipe.
    """
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise


async def happens_within(seconds: float, event: asyncio.Event) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def _kill_group(transport: asyncio.SubprocessTransport) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(transport.get_pid(), signal.SIGKILL)
