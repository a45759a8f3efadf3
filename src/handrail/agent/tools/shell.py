"""One persistent bash on a pseudo-terminal.

Bash reads our commands from a pipe, and each command gets the terminal as its stdin. So programs
behave as they do for a person, Ctrl-C works, and input that a program never read cannot be taken
for the next command. At each prompt bash writes a marker, with the status and the directory, to the
terminal: being in the same stream, it arrives after all of the command's output.
"""

import asyncio
import contextlib
import fcntl
import os
import re
import secrets
import shlex
import shutil
import signal
import termios
from collections.abc import Callable, Mapping
from pathlib import Path

from handrail.agent.tools.base import ToolError
from handrail.process.reaper import end_processes
from handrail.process.runner import happens_within

_QUIET = {"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "HISTFILE": ""}
_SETUP = """\
exec 199<&1; set +H +o history; shopt -s huponexit; unset TMOUT
__handrail_done() { builtin printf '\\036%s %d %s\\0' \\
  TOKEN "$?" "$PWD" >/dev/tty; set +ex; PS1= PS2=; }
__handrail_arm() { set -- "$?"; set +ex; PROMPT_COMMAND=__handrail_done; return "$1"; }
__handrail_arm
"""


class Shell:
    def __init__(
        self, cwd: Path, environment: Mapping[str, str], on_output: Callable[[bytes], None]
    ) -> None:
        self.cwd = cwd
        self.exit_code = 0
        self.idle = asyncio.Event()
        self.alive = False
        self._environment = {**environment, **_QUIET, "PS1": "", "PS2": ""}
        self._environment.pop("PROMPT_COMMAND", None)
        self._on_output = on_output
        self._token = secrets.token_hex(8)
        self._opening = f"\x1e{self._token} ".encode()
        self._marker = re.compile(self._opening + rb"(\d+) ([^\0]*)\0")
        self._held = b""

    async def start(self) -> None:
        bash = shutil.which("bash")
        if bash is None:
            raise ToolError("The terminal needs bash, and there is none on PATH.")
        self._terminal, self._program_side = _open_terminal()
        try:
            self._process = await asyncio.create_subprocess_exec(
                *(bash, "--noprofile", "--norc", "--noediting", "-i"),
                stdin=asyncio.subprocess.PIPE,
                stdout=self._program_side,
                stderr=self._program_side,
                cwd=self.cwd,
                env=self._environment,
                start_new_session=True,
                preexec_fn=_take_terminal,
            )
        except OSError as error:
            self._close_terminal()
            raise ToolError(f"bash cannot start in {self.cwd}: {error.strerror}.") from None
        self.alive = True
        asyncio.get_running_loop().add_reader(self._terminal, self._read)
        self._watcher = asyncio.create_task(self._watch())
        heard, greeting = self._on_output, bytearray()
        self._on_output = greeting.extend
        self._tell(_SETUP.replace("TOKEN", self._token))
        await self.idle.wait()
        self._on_output = heard
        if self._watcher.done():
            raise ToolError(f"bash exited as it started: {greeting.decode(errors='replace')}")

    def submit(self, command: str) -> None:
        termios.tcflush(self._program_side, termios.TCIFLUSH)
        _configure(self._program_side)  # a program that was killed may have left it raw
        # The second half restores the marker after a command that sourced a prompt theme.
        self._tell(
            f"builtin eval -- {shlex.quote(command)} <&199; {{ __handrail_arm; }} 2>/dev/null\n"
        )

    def type(self, keys: bytes) -> None:
        with contextlib.suppress(BlockingIOError):
            if os.write(self._terminal, keys) == len(keys):
                return
        raise ToolError("The program is not reading its input, so only part of it was delivered.")

    async def interrupt(self) -> None:
        """End the running command, by force if it ignores Ctrl-C."""
        for stop in (signal.SIGINT, signal.SIGKILL):
            if self.idle.is_set():
                return
            with contextlib.suppress(OSError):
                os.killpg(os.tcgetpgrp(self._terminal) or self._process.pid, stop)
            await happens_within(1, self.idle)

    async def close(self) -> None:
        """End the shell and its jobs."""
        if self.alive:
            await asyncio.to_thread(end_processes, self._process.pid)
        await self._watcher

    def _close_terminal(self) -> None:
        os.close(self._terminal)
        os.close(self._program_side)

    def _tell(self, lines: str) -> None:
        assert self._process.stdin
        self.idle.clear()
        self._process.stdin.write(lines.encode(errors="replace"))

    def _read(self) -> bool:
        try:
            chunk = os.read(self._terminal, 65536)
        except OSError:
            return False
        data = self._held + chunk
        while marker := self._marker.search(data):
            self._on_output(data[: marker.start()])
            self.exit_code, self.cwd = int(marker[1]), Path(os.fsdecode(marker[2]))
            self.idle.set()
            data = data[marker.end() :]
        # A read can end in the middle of a marker.
        start = data.rfind(b"\x1e")
        tail = data[start:] if start >= 0 else b""
        self._held = tail if self._opening.startswith(tail[: len(self._opening)]) else b""
        self._on_output(data[: len(data) - len(self._held)])
        return bool(chunk)

    async def _watch(self) -> None:
        status = await self._process.wait()
        for _ in range(64):  # bounded, since a job that outlived the shell may write for ever
            if not self._read():
                break
        asyncio.get_running_loop().remove_reader(self._terminal)
        self._close_terminal()
        self.exit_code = status if status >= 0 else 128 - status
        self.alive = False
        self.idle.set()


def _open_terminal() -> tuple[int, int]:
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    termios.tcsetwinsize(theirs, (50, 200))
    _configure(theirs)
    return ours, theirs


def _configure(terminal: int) -> None:
    """Lines and signals as usual, but no echo and no added carriage returns."""
    settings = termios.tcgetattr(terminal)
    settings[1] &= ~termios.OPOST
    settings[3] = (settings[3] | termios.ICANON | termios.ISIG | termios.NOFLSH) & ~termios.ECHO
    termios.tcsetattr(terminal, termios.TCSANOW, settings)


def _take_terminal() -> None:
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)
    # Started in the background or under nohup, we would pass on that these are ignored.
    for inherited in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(inherited, signal.SIG_DFL)
