"""The `terminal` tool: commands, polling, input and interrupts in one persistent shell."""

import asyncio
import re
import socket
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from handrail.agent.confinement.hints import denial_hint
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.agent.tools.bash_session import Shell
from handrail.agent.tools.shell_variables import ShellVariables
from handrail.agent.tools.terminal_output import Capture
from handrail.agent.workspace import Escalation, Workspace
from handrail.process.runner import uninterruptible, wait_for_event
from handrail.toolcalls.names import TERMINAL

SILENCE = 30  # seconds without output after which a command without a timeout is handed back
SILENCE_AFTER_INPUT = 2
LONGEST_WAIT = 600
MAX_INPUT = 1000  # bytes in a line of input: a terminal drops what is past its own limit
_PROGRESS_INTERVAL = 0.25  # seconds
_KEYS = {"ENTER": "\n", "TAB": "\t", "ESC": "\x1b", "UP": "\x1b[A", "DOWN": "\x1b[B"}
_HOW_TO_CONTINUE = (
    "Send an empty command to wait for more, text with is_input to type into it, "
    'or "C-c" with is_input to interrupt it.'
)
_RESTARTED = (
    "[The sandbox has changed, so this is a new shell. It has the old one's directory and exported "
    "variables, but not its jobs.]\n"
)


class TerminalArguments(Arguments):
    command: str
    """Bash, on any number of lines. Empty: wait for more from the running command."""
    is_input: bool = False
    """Type `command` into the running program: a line, or a key such as C-c, C-d or ENTER."""
    timeout: float | None = Field(None, ge=0, allow_inf_nan=False)
    """Seconds to wait. The command is then left running."""
    reset: bool = False
    """Start a new shell first, ending all that runs in the old one."""
    escalate: Literal["network", "outside"] | None = None
    """Ask the user to run it with the network, or outside the sandbox."""
    reason: str | None = None
    """Why, for the user."""


class Terminal(Tool[TerminalArguments]):
    name = TERMINAL
    kind = "Terminal"
    description = (
        "Run a command in a persistent bash: the directory and variables carry over. Without a "
        f"timeout, a command that is silent for {SILENCE} s is left running and you get control "
        "back. Put servers in the background, with their output in a file."
    )
    arguments = TerminalArguments

    def __init__(
        self, workspace: Workspace, keys: Collection[str], progress: Callable[[str], object]
    ) -> None:
        self._workspace = workspace
        self._progress = progress
        self._capture = Capture(workspace, keys)
        self._shell: Shell | None = None
        self._waiting: Shell | None = None  # the lasting shell, while a command runs in another
        self._variables = ShellVariables(workspace.environment)
        self._sent: list[str] = []  # the last command, and the lines typed into it
        self._unreported = False  # a command was left running, and its exit has not been reported
        self._interrupted = ""

    @property
    def cwd(self) -> Path:
        shell = self._waiting or self._shell
        if shell and self._workspace.is_folder(shell.cwd):
            return shell.cwd
        return self._workspace.root

    def hook_input(self, arguments: TerminalArguments) -> dict[str, Any]:
        unused = () if arguments.escalate else ("escalate", "reason")  # unknown to OpenHands
        return {key: v for key, v in super().hook_input(arguments).items() if key not in unused}

    def escalation(self, arguments: TerminalArguments) -> Escalation | None:
        sandbox = self._workspace.sandbox
        if not sandbox.backend or self.is_harmless(arguments):
            return None
        if arguments.is_input:  # typing into a program is as good as running one
            shell = self._shell
            return (
                shell.grant
                if shell and shell.grant.is_for_command and not shell.idle.is_set()
                else None
            )
        why = f"The model's reason: {arguments.reason}"
        if arguments.escalate == "outside":
            effect = "It would run OUTSIDE the sandbox, with your files, credentials and network."
            return Escalation(f"{effect} {why}", outside=True)
        if arguments.escalate and not sandbox.status.network:
            return Escalation(f"It would run in the sandbox WITH THE NETWORK. {why}", network=True)
        return None

    def parse(self, given: Mapping[str, Any]) -> TerminalArguments:
        arguments = super().parse(given)
        if arguments.escalate and not (arguments.reason or "").strip():
            raise ToolError("Give a reason with escalate: the user decides by it.")
        return arguments

    @property
    def is_running(self) -> bool:
        return self._shell is not None and not self._shell.idle.is_set()

    def context(self, arguments: TerminalArguments) -> tuple[str, Mapping[str, str]]:
        """Return the folder and the variables that a call will meet, for the guard."""
        if arguments.reset:
            return str(self._workspace.root), self._workspace.environment
        if self._shell is None or not self._shell.alive or arguments.escalate == "outside":
            return str(self.cwd), self._workspace.environment
        running = () if self._shell.idle.is_set() else self._sent
        return self._variables.current(self._shell.listing, str(self._shell.cwd), running)

    def title(self, arguments: TerminalArguments) -> str:
        action = "(input) " if arguments.is_input else "(new shell) " if arguments.reset else ""
        return (action + arguments.command) or "(wait)"

    def is_harmless(self, arguments: TerminalArguments) -> bool:
        if arguments.is_input:
            return arguments.command in ("", "C-c")
        return not arguments.command and not arguments.reset

    async def run(self, arguments: TerminalArguments) -> Output:
        command = arguments.command
        if "\0" in command:
            raise ToolError("A command cannot contain a NUL character.")
        if (needed := self.escalation(arguments)) and needed != self._workspace.grant:
            raise ToolError("Not run: leaving the sandbox needs the user's approval.")
        if arguments.reset:
            if arguments.is_input:
                raise ToolError("Use either reset or is_input, not both.")
            await self.close()
            command = command or ":"
        if command and arguments.is_input:
            await self._type(command)
        elif command:
            await self._submit(command)
        elif not self._unreported:
            raise ToolError("No command is running, so there is nothing to wait for.")
        assert self._shell
        silence = SILENCE_AFTER_INPUT if arguments.is_input and command else SILENCE
        try:
            await self._wait(arguments.timeout, silence)
        except asyncio.CancelledError:
            self._interrupted = await self.stop()
            raise
        return await self._report(arguments, self._shell)

    async def stop(self) -> str:
        """End the running command, if any, and return its output so far."""
        if self._shell:
            await uninterruptible(self._shell.interrupt())
        self._unreported = False
        output = self._capture.take()
        await self._end_command()
        return output

    def interrupted_output(self) -> str:
        output, self._interrupted = self._interrupted, ""
        return output

    async def close(self) -> None:
        shells = filter(None, (self._shell, self._waiting))
        self._shell, self._waiting, self._unreported = None, None, False
        await uninterruptible(asyncio.gather(*(shell.close() for shell in shells)))
        self._capture.take()

    def failure_fields(self, arguments: TerminalArguments) -> dict[str, Any]:
        return self._fields(arguments, exit_code=None, note="")

    async def _submit(self, command: str) -> None:
        if self._shell and not self._shell.idle.is_set():
            raise ToolError(f"Not run: the previous command is still running. {_HOW_TO_CONTINUE}")
        if self._shell and self._unreported:
            ending = f"[The previous command ended with exit code {self._shell.exit_code}.]"
            self._capture.add(f"\n{ending}\n".encode())
            await self._end_command()
        try:
            await uninterruptible(self._choose_shell())
        except BaseException:
            await self._end_command()
            raise
        assert self._shell
        self._shell.submit(command)
        self._sent = [command]
        self._variables.note_functions(command, str(self.cwd))

    async def _choose_shell(self) -> None:
        """Start a shell, unless the lasting one is alive and confined as this command must be."""
        old = self._shell if self._shell and self._shell.alive else None
        if old and not self._workspace.grant.is_for_command:
            if old.confinement is self._workspace.sandbox.confinement():
                return
            await old.close()
            self._capture.add(_RESTARTED.encode())
        shell = Shell(self._workspace, self.cwd, self._capture.add)
        # Outside, a variable set inside could make the approved command do something else.
        await shell.start(None if shell.grant.outside else old)
        self._shell, self._waiting = shell, self._shell if shell.grant.is_for_command else None
        if not shell.grant.is_for_command:
            self._variables = ShellVariables(self._workspace.environment)

    async def _end_command(self) -> None:
        """Go back to the lasting shell."""
        if (shell := self._shell) and shell.grant.is_for_command:
            self._shell, self._waiting = self._waiting, None
            await uninterruptible(shell.close())

    async def _type(self, text: str) -> None:
        if self._shell is None or self._shell.idle.is_set():
            raise ToolError("No command is running, so there is nothing to type into.")
        if text.strip() == "C-c":
            await self._shell.abandon()
        elif self._workspace.sandbox.read_only and self._shell.may_write:
            raise ToolError('This program may write, so you can only interrupt it, with "C-c".')
        if control := re.fullmatch(r"C-([a-zA-Z\\])", text.strip()):
            keys = bytes([ord(control[1]) & 0x1F])
        else:
            keys = _KEYS.get(text, text.removesuffix("\n") + "\n").encode(errors="replace")
        if max(map(len, keys.split(b"\n"))) > MAX_INPUT:
            raise ToolError(f"A line of input may have {MAX_INPUT} bytes. Use a file for more.")
        self._shell.type(keys)
        self._sent.append(text)

    async def _wait(self, timeout: float | None, silence: float) -> None:
        assert self._shell
        started, shown = time.monotonic(), ""
        while True:
            if timeout is not None:
                deadline = started + timeout
            else:
                quiet_since = max(started, self._capture.last_output_time)
                deadline = min(quiet_since + silence, started + LONGEST_WAIT)
            pause = min(deadline - time.monotonic(), _PROGRESS_INTERVAL)
            if pause <= 0 or await wait_for_event(pause, self._shell.idle):
                return
            if (line := self._capture.last_line()) != shown:
                shown = line
                self._progress(line)

    async def _report(self, arguments: TerminalArguments, shell: Shell) -> Output:
        self._unreported = running = not shell.idle.is_set()
        ending = f"Exit code {shell.exit_code}"
        if running:
            note = f"[Still running. {_HOW_TO_CONTINUE}]"
        elif not shell.alive:
            note = f"[{ending}. The shell exited; the next command gets a new one.]"
        else:
            where = "" if shell.cwd == self._workspace.root else f", in {shell.cwd}"
            note = f"[{ending}{where}]"
        fields = self._fields(arguments, -1 if running else shell.exit_code, note)
        text = self._capture.take()
        sandbox, hint = self._workspace.sandbox, ""
        if not running and sandbox.backend and shell.confinement and not shell.grant.outside:
            status = replace(sandbox.status, network=sandbox.status.network or shell.grant.network)
            hint = denial_hint(text, shell.exit_code, status, shell.confinement.policy)
        if not running:
            await self._end_command()
        return Output(text, fields, running=running, note=f"{note}\n{hint}".strip())

    def _fields(
        self, arguments: TerminalArguments, exit_code: int | None, note: str
    ) -> dict[str, Any]:
        return {
            "command": arguments.command,
            "exit_code": exit_code,
            "timeout": exit_code == -1,
            "metadata": {
                "exit_code": -1 if exit_code is None else exit_code,
                "pid": -1,
                "username": self._workspace.environment.get("USER"),
                "hostname": socket.gethostname(),
                "working_dir": str(self.cwd),
                "py_interpreter_path": "",
                "prefix": "",
                "suffix": f"\n{note}" if note else "",
            },
            "full_output_save_dir": str(self._workspace.output_folder),
        }
