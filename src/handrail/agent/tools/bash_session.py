"""One persistent bash on a pseudo-terminal.

Bash reads our commands from a pipe, and each command gets the terminal as its stdin. So programs
behave as they do for a person, Ctrl-C works, and input that a program never read cannot be taken
for the next command. At each prompt bash writes a marker, with the status and the directory, to the
terminal: being in the same stream, it arrives after all of the command's output. Just before, it
lists its variables for the guard, on a pipe of their own, so that they never mix with that output.

Bash abandons a command line only if Ctrl-C killed its job, and a program such as pytest catches it.
So an interrupt also sends bash SIGURG, whose trap runs once the job has ended, and abandons it.
"""

import asyncio
import contextlib
import fcntl
import os
import re
import secrets
import shlex
import signal
import termios
from collections.abc import Callable
from pathlib import Path

import psutil

from handrail.agent.tools.base import ToolError
from handrail.agent.tools.shell_variables import exports
from handrail.agent.tools.terminal_output import COLUMNS
from handrail.agent.workspace import Workspace
from handrail.process.reaper import children_of, end_processes, interrupt_processes
from handrail.process.runner import wait_for_event

_NO_PAGER = {"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true"}
_NO_PROMPT = {"PS1": "", "PS2": "", "PROMPT_COMMAND": "", "HISTFILE": ""}
_SETUP = """\
exec 199<&1 198>&LISTING; set +H +o history; shopt -s huponexit; unset TMOUT PROMPT_COMMAND
trap '[[ ${__handrail_busy-} ]] && { trap - INT; builtin kill -INT $$; }' URG
__handrail_begin() { __handrail_busy=1; builtin printf '\\036%s \\0' TOKEN >&199; return "$1"; }
__handrail_done() { set -- "$?"; __handrail_busy=
  { builtin declare -p; builtin alias -p; } 2>&- >&198 || :
  [[ -t 199 ]] || exec 199<>/dev/tty
  builtin printf '\\036%s %d %s\\0' TOKEN "$1" "$PWD" >&199; set +ex; PS1= PS2=; }
__handrail_arm() { set -- "$?"; set +ex; PROMPT_COMMAND=__handrail_done; return "$1"; }
"""


class Shell:
    """Runs one command at a time. `idle` is set while none runs."""

    def __init__(self, workspace: Workspace, cwd: Path, on_output: Callable[[bytes], None]) -> None:
        self.cwd = cwd
        self.exit_code = 0
        self.listing = b""  # its variables and aliases at the last prompt
        self.idle = asyncio.Event()
        self._begun = asyncio.Event()  # an earlier prompt is only the echo of an interrupt
        self._begun.set()
        self.alive = False
        self.confinement = workspace.sandbox.confinement()
        self.grant = workspace.grant
        self._workspace = workspace
        self._earlier: set[int] = set()  # the jobs that were there before the running command
        self._on_output = on_output
        self._token = secrets.token_hex(8)
        self._marker_start = f"\x1e{self._token} ".encode()
        self._marker = re.compile(self._marker_start + rb"(?:(\d+) ([^\0]*))?\0")
        self._partial_marker = b""
        self._secrets: dict[str, str] = {}  # those that it has exported
        self._next_listing = bytearray()

    @property
    def may_write(self) -> bool:
        return self.grant.outside or not self.confinement or self.confinement.writes

    async def start(self, like: "Shell | None") -> None:
        """Start bash, with the variables that `like` has exported."""
        self._terminal, self._program_side = _open_terminal()
        self._listings, listings_in = _open_pipe()
        try:
            self._process = await self._workspace.spawn(
                ["bash", "--noprofile", "--norc", "--noediting", "-i"],
                cwd=self.cwd,
                variables=_NO_PAGER | _NO_PROMPT,
                stdin=asyncio.subprocess.PIPE,
                stdout=self._program_side,
                stderr=self._program_side,
                pass_fds=[listings_in],
                preexec_fn=_take_terminal,
            )
            self.alive = True
        except OSError as error:
            if error.filename == "bash" and isinstance(error, FileNotFoundError):
                raise ToolError("The terminal needs bash, and there is none on PATH.") from None
            raise ToolError(f"bash cannot start in {self.cwd}: {error.strerror}.") from None
        finally:
            os.close(listings_in)
            if not self.alive:
                self._close_terminal()
        asyncio.get_running_loop().add_reader(self._terminal, self._read)
        asyncio.get_running_loop().add_reader(self._listings, self._read_listing)
        self._watcher = asyncio.create_task(self._watch())
        on_output, startup_output = self._on_output, bytearray()
        self._on_output = startup_output.extend
        setup = _SETUP.replace("TOKEN", self._token).replace("LISTING", f"{listings_in}-")
        sandboxes = filter(None, (self.confinement, like.confinement if like else None))
        fixed = [name for each in sandboxes for name in each.variables]
        self._send(f"{setup}{exports(like.listing, fixed) if like else ''}\n__handrail_arm\n")
        await self.idle.wait()
        self._on_output = on_output
        if self._watcher.done():
            raise ToolError(f"bash exited as it started: {startup_output.decode(errors='replace')}")
        self._pid = os.tcgetpgrp(self._terminal)  # of bash itself, which a sandbox may wrap
        self._parents = {self._pid}
        if self._pid != self._process.pid:
            self._parents.add(psutil.Process(self._pid).ppid())

    def submit(self, command: str) -> None:
        termios.tcflush(self._program_side, termios.TCIFLUSH)
        _configure(self._program_side)  # a program that was killed may have left it raw
        # The second half restores the marker after a command that sourced a prompt theme.
        quoted = shlex.quote(command)
        self._earlier = self._jobs()
        self._begun.clear()
        new = self._workspace.secrets.items() - self._secrets.items()
        self._secrets.update(new)
        export = "".join(f"builtin export {shlex.quote('='.join(each))}; " for each in new)
        run = f"{export}__handrail_begin $?; builtin eval -- {quoted} <&199"
        self._send(f"{run}; {{ __handrail_arm; }} 2>&-\n")

    def type(self, keys: bytes) -> None:
        with contextlib.suppress(BlockingIOError):
            if os.write(self._terminal, keys) == len(keys):
                return
        raise ToolError("The program is not reading its input, so only part of it was delivered.")

    async def abandon(self) -> None:
        """Have bash drop the rest of the command line, once the foreground job has ended."""
        await wait_for_event(1, self._begun)
        with contextlib.suppress(OSError):
            os.kill(self._pid, signal.SIGURG)

    async def interrupt(self) -> None:
        """End all of the running command, by force if it ignores Ctrl-C."""
        await wait_for_event(1, self._begun)
        for attempt in range(10):  # again, for a job that began meanwhile
            if self.idle.is_set():
                return
            jobs = self._jobs() - self._earlier
            await self.abandon()
            if jobs:
                await asyncio.to_thread(interrupt_processes, *jobs)
                if self.alive:
                    self._read()  # an orphan's last words can come after the prompt
            elif attempt:  # a builtin that holds back the trap, or an earlier job after `fg`
                with contextlib.suppress(OSError):
                    os.killpg(os.tcgetpgrp(self._terminal) or self._pid, signal.SIGINT)
            await wait_for_event(0.2, self.idle)
        if not self.idle.is_set():
            await self.close()

    async def close(self) -> None:
        """End the shell and its jobs."""
        if self.alive:
            await asyncio.to_thread(end_processes, self._process.pid)
        await self._watcher

    def _jobs(self) -> set[int]:
        """Return the children of bash and, in a sandbox, the orphans that its wrapper adopts."""
        return {child for pid in self._parents for child in children_of(pid)} - {self._pid}

    def _close_terminal(self) -> None:
        os.close(self._terminal)
        os.close(self._program_side)
        os.close(self._listings)

    def _send(self, lines: str) -> None:
        assert self._process.stdin
        self.idle.clear()
        self._process.stdin.write(lines.encode(errors="replace"))

    def _read(self) -> bool:
        """Pass on the available output, acting on markers. Return whether there was any."""
        try:
            chunk = os.read(self._terminal, 65536)
        except OSError:
            return False
        data = self._partial_marker + chunk
        while marker := self._marker.search(data):
            self._on_output(data[: marker.start()])
            data = data[marker.end() :]
            if not marker[1]:
                self._begun.set()
                continue
            self.exit_code, self.cwd = int(marker[1]), Path(os.fsdecode(marker[2]))
            self._read_listing()
            self.listing = bytes(self._next_listing) or self.listing
            self._next_listing.clear()
            if self._begun.is_set():
                self.idle.set()
        # A read can end in the middle of a marker.
        start = data.rfind(b"\x1e")
        tail = data[start:] if start >= 0 else b""
        is_marker = self._marker_start.startswith(tail[: len(self._marker_start)])
        self._partial_marker = tail if is_marker else b""
        self._on_output(data[: len(data) - len(self._partial_marker)])
        return bool(chunk)

    def _read_listing(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while chunk := os.read(self._listings, 65536):
                self._next_listing += chunk
            asyncio.get_running_loop().remove_reader(self._listings)  # bash has closed it

    async def _watch(self) -> None:
        status = await self._process.wait()
        for _ in range(64):  # bounded, since a job that outlived the shell may write for ever
            if not self._read():
                break
        asyncio.get_running_loop().remove_reader(self._terminal)
        asyncio.get_running_loop().remove_reader(self._listings)
        self._close_terminal()
        self.exit_code = status if status >= 0 else 128 - status
        self.alive = False
        self._begun.set()
        self.idle.set()


def _open_terminal() -> tuple[int, int]:
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    termios.tcsetwinsize(theirs, (50, COLUMNS))
    _configure(theirs)
    return ours, theirs


def _open_pipe() -> tuple[int, int]:
    ours, low = os.pipe()
    os.set_blocking(ours, False)
    theirs = fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, 200)  # clear of those that the shell sets up
    os.close(low)
    return ours, theirs


def _configure(terminal: int) -> None:
    """Turn on line editing and signals, and turn off echo and added carriage returns."""
    settings = termios.tcgetattr(terminal)
    settings[1] &= ~termios.OPOST
    settings[3] = (settings[3] | termios.ICANON | termios.ISIG | termios.NOFLSH) & ~termios.ECHO
    termios.tcsetattr(terminal, termios.TCSANOW, settings)


def _take_terminal() -> None:
    """In the child, make the pseudo-terminal its controlling terminal."""
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)
    # Started in the background or under nohup, we would pass on that these are ignored.
    for inherited in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(inherited, signal.SIG_DFL)
