"""The `glob` and `grep` tools. The search itself runs in a child process."""

import asyncio
import json
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from handrail.agent.tools import search_worker
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.agent.workspace import Workspace
from handrail.encoding import escape_bad_bytes
from handrail.guard.judge import Verdict
from handrail.text import clip
from handrail.toolcalls.names import GLOB, GREP

TIMEOUT = 30  # seconds
Judge = Callable[[str, dict[str, Any]], Verdict | None]  # given a tool's name and arguments


class GlobArguments(Arguments):
    pattern: str
    path: str | None = None
    """Where to look, if not in the whole project."""


class GrepArguments(GlobArguments):
    include: str | None = None
    """A glob for the files, such as *.py."""


A = TypeVar("A", bound=GlobArguments)


class _Search(Tool[A]):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def parse(self, given: Any) -> A:
        arguments = super().parse(given)
        self._start(arguments)  # raises if the path is not valid
        return arguments

    def title(self, arguments: A) -> str:
        return arguments.pattern + (f" in {arguments.path}" if arguments.path else "")

    def is_harmless(self, arguments: A) -> bool:
        return self._workspace.contains(self._start(arguments))

    def paths(self, arguments: A) -> list[str]:
        return [arguments.path] if arguments.path else []

    def failure_fields(self, arguments: A) -> dict[str, Any]:
        return self._fields(arguments, [], truncated=False)

    def _fields(self, arguments: A, files: list[str], *, truncated: bool) -> dict[str, Any]:
        start = str(self._start(arguments))
        shared = {"pattern": arguments.pattern, "search_path": start, "truncated": truncated}
        if isinstance(arguments, GrepArguments):
            return {"matches": files, "include_pattern": arguments.include, **shared}
        return {"files": files, **shared}

    def _start(self, arguments: A) -> Path:
        return self._workspace.locate(arguments.path or "")

    async def _withheld(self, arguments: A, files: list[str]) -> list[str]:
        return []

    async def _search(self, arguments: A, glob: str | None, pattern: str | None) -> Output:
        start = self._start(arguments)
        if not self._workspace.exists(start):
            raise ToolError(f"{start} does not exist.")
        request = json.dumps([str(start), (glob or "**").removeprefix(f"{start}/"), pattern])
        command = shlex.join(["exec", sys.executable, "-P", "-m", search_worker.__name__])
        done = await self._workspace.run(command, timeout=TIMEOUT, stdin=request.encode())
        if done.exit_code != 0:
            cause = done.stderr.strip().rpartition("\n")[2] or f"it took over {TIMEOUT} s"
            raise ToolError(f"The search failed: {cause}. Narrow the path or simplify the pattern.")
        found: dict[str, list[str]] = json.loads(done.stdout)
        files = list(found)[: search_worker.MAX_FILES]
        truncated = len(found) > len(files)
        withheld = await self._withheld(arguments, files)
        files = [file for file in files if file not in withheld]
        root, lines = f"{self._workspace.root}/", []
        for file in files:
            lines += [file.removeprefix(root), *(f"  {hit}" for hit in found[file])]
        listing = "\n".join(lines)
        shown = escape_bad_bytes(listing)
        notes = [f"[Only the first {len(files)} files. Narrow the search.]"] if truncated else []
        if withheld:
            names = escape_bad_bytes(", ".join(file.removeprefix(root) for file in withheld))
            notes.append(
                f"[Left out, because the guard does not let you read them: {clip(names, 1000)}]"
            )
        if shown != listing:
            notes.append("[Bytes that are not valid UTF-8 are shown as escapes such as \\xe9.]")
        fields = self._fields(arguments, list(map(escape_bad_bytes, files)), truncated=truncated)
        return Output(clip(shown) or "Nothing found.", fields, note="\n".join(notes))


class Glob(_Search[GlobArguments]):
    name = GLOB
    kind = "Glob"
    description = "Find files by name, as with src/**/*.{ts,js}. Skips what git ignores."
    arguments = GlobArguments

    async def run(self, arguments: GlobArguments) -> Output:
        return await self._search(arguments, glob=arguments.pattern, pattern=None)


class Grep(_Search[GrepArguments]):
    name = GREP
    kind = "Grep"
    description = (
        "Find lines by Python regular expression, in any case unless it has a capital. "
        "Skips what git ignores."
    )
    arguments = GrepArguments

    def __init__(self, workspace: Workspace, judge: Judge) -> None:
        super().__init__(workspace)
        self._judge = judge

    async def _withheld(self, arguments: GrepArguments, files: list[str]) -> list[str]:
        """Return the files that the guard would stop the agent from reading."""
        asked = self._judge(GREP, self.hook_input(arguments))  # this call runs, so the user agreed

        def is_withheld(file: str) -> bool:
            verdict = self._judge(GREP, {"path": file})
            is_approved = (
                verdict and asked and verdict.action == "ask" and verdict.rule == asked.rule
            )
            return bool(verdict and verdict.blocks and not is_approved)

        return await asyncio.to_thread(list, filter(is_withheld, files))

    async def run(self, arguments: GrepArguments) -> Output:
        try:
            re.compile(arguments.pattern)
        except re.error as error:
            raise ToolError(f"The pattern is not a regular expression: {error}.") from None
        return await self._search(arguments, glob=arguments.include, pattern=arguments.pattern)
