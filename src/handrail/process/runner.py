"""Running shell commands that may hang, flood their output or leave children behind."""

import asyncio
import contextlib
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from handrail.process.blocking import kill_group

KEPT_BYTES = 512 * 1024  # of each end of each stream
_FLOOD_LENGTH = 64 * 1024  # characters
_DRAIN_SECONDS = 0.1  # for pipes to close once the shell has gone


@dataclass(frozen=True, slots=True)
class CommandResult:
    exit_code: int | None  # None: it was killed at its timeout
    stdout: str = ""
    stderr: str = ""

    @property
    def stdout_too_long(self) -> bool:
        return len(self.stdout) > _FLOOD_LENGTH


class _Protocol(asyncio.SubprocessProtocol):
    """Tracks the shell's exit apart from the end of its pipes, which a child can hold for ever."""

    def __init__(self) -> None:
        self.transport: asyncio.SubprocessTransport | None = None
        self.streams = {1: bytearray(), 2: bytearray()}
        self.exited = asyncio.Event()
        self.closed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.streams[fd] += data
        del self.streams[fd][KEPT_BYTES:-KEPT_BYTES]  # the middle, once there is one

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


class CommandRunner:
    """Runs commands, each in a process group of its own, until closed."""

    def __init__(self, cwd: Path, environment: Mapping[str, str]) -> None:
        self._cwd = cwd
        self._environment = environment
        self._open: dict[asyncio.SubprocessTransport, _Protocol] = {}

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        stdin: bytes = b"",
        variables: Mapping[str, str] | None = None,
        arguments: Sequence[str] = (),
    ) -> CommandResult:
        argv = ["/bin/sh", "-c", command, "sh", *arguments]
        environment = {**self._environment, **(variables or {})}
        protocol = _Protocol()
        starting = asyncio.get_running_loop().subprocess_exec(
            lambda: protocol, *argv, cwd=self._cwd, env=environment, start_new_session=True
        )
        try:
            await uninterruptible(starting)
            assert protocol.transport
            pipe = cast(asyncio.WriteTransport, protocol.transport.get_pipe_transport(0))
            pipe.write(stdin)
            pipe.close()
            await wait_for_event(timeout, protocol.exited)
            exit_code = protocol.transport.get_returncode()
        except (OSError, ValueError) as error:
            return CommandResult(127, stderr=f"could not start: {error}")
        finally:  # also when cancelled
            if protocol.transport:
                await self._end(protocol.transport, protocol)
        stdout, stderr = (each.decode(errors="replace") for each in protocol.streams.values())
        return CommandResult(exit_code, stdout, stderr)

    def close(self) -> None:
        while self._open:
            transport, protocol = self._open.popitem()
            if not protocol.closed.is_set():
                kill_group(transport.get_pid())
            transport.close()

    async def _end(self, transport: asyncio.SubprocessTransport, protocol: _Protocol) -> None:
        self._open[transport] = protocol
        if transport.get_returncode() is None:
            kill_group(transport.get_pid())
            await wait_for_event(1, protocol.exited)
        # Closing pipes that are held would kill, by SIGPIPE, a server that the hook meant to start.
        if await wait_for_event(_DRAIN_SECONDS, protocol.closed):
            transport.close()
            self._open.pop(transport, None)


async def uninterruptible(work: Awaitable[object]) -> None:
    """Await `work`, and put off any cancellation until it is done.

    Cancelled while it starts a process, asyncio kills that one alone, and then waits for as long
    as any of its children holds a pipe.
    """
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise


async def wait_for_event(seconds: float, event: asyncio.Event) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
