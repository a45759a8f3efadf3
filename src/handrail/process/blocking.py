"""Running one program with a timeout, without asyncio, which the hook has no time to import."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping


def run_program(
    program: str, *, stdin: bytes, timeout: float, environment: Mapping[str, str]
) -> tuple[int | None, bytes]:
    """Return the exit code (None if it was killed at the timeout) and stdout. May raise OSError."""
    with subprocess.Popen(
        [program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired as expired:
            exit_code = process.poll()  # it may have exited, leaving a child that holds the pipe
            kill_group(process.pid)
            return exit_code, expired.stdout or b""
    return process.returncode, output


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
