"""The `glob` and `grep` tools. The search itself runs in a child process."""

import asyncio
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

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
    """Default: the whole project."""
    offset: int = Field(0, ge=0, exclude_if=lambda given: not given)  # OpenHands has none
    """Results to skip, to page."""


class GrepArguments(GlobArguments):
    include: str | None = None
    """A glob for the files, such as *.py."""
    context: int = Field(0, ge=0, exclude_if=lambda given: not given)  # OpenHands has none
    """Lines around each match."""


A = TypeVar("A", bound=GlobArguments)


class _Search(Tool[A]):
    _more: str  # the note on a page that is not the last, with a place for the next offset

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def parse(self, given: Any) -> A:
        arguments = super().parse(given)
        self._start(arguments)  # raises if the path is not valid
        return arguments

    def title(self, arguments: A) -> str:
        return arguments.pattern + (f" in {arguments.path}" if arguments.path else "")

    def is_harmless(self, arguments: A) -> bool:
        return self._workspace.is_own(self._start(arguments))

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

    async def _search(
        self, arguments: A, glob: str | None, pattern: str | None = None, context: int = 0
    ) -> Output:
        start = self._start(arguments)
        if not self._workspace.may_read(start):
            raise ToolError(f"The sandbox hides {start}. Ask the user for what you need.")
        if not self._workspace.exists(start):
            raise ToolError(f"{start} does not exist.")
        glob = glob and glob.removeprefix(f"{start}/")
        request = json.dumps([str(start), arguments.offset, glob, pattern, context])
        command = [sys.executable, "-P", "-m", search_worker.__name__]
        done = await self._workspace.run(
            command, timeout=TIMEOUT, stdin=request.encode(), search=True
        )
        if done.exit_code != 0:
            cause = done.stderr.strip().rpartition("\n")[2] or f"it took over {TIMEOUT} s"
            raise ToolError(f"The search failed: {cause}. Narrow the path or simplify the pattern.")
        found, following = json.loads(done.stdout)
        files = [file for file in found if self._workspace.may_read(Path(file))]
        withheld = await self._withheld(arguments, files)
        files = [file for file in files if file not in withheld]
        root, lines = f"{self._workspace.root}/", []
        for file in files:
            lines += [file.removeprefix(root), *(f"  {line}" for line in found[file].values())]
        listing = "\n".join(lines)
        shown = escape_bad_bytes(listing)
        notes = [self._more.format(following)] if following else []
        if withheld:
            names = escape_bad_bytes(", ".join(file.removeprefix(root) for file in withheld))
            notes.append(
                f"[Left out, because the guard does not let you read them: {clip(names, 1000)}]"
            )
        if shown != listing:
            notes.append("[Bytes that are not valid UTF-8 are shown as escapes such as \\xe9.]")
        files = list(map(escape_bad_bytes, files))
        fields = self._fields(arguments, files, truncated=bool(following))
        return Output(shown or "Nothing found.", fields, note="\n".join(notes))


class Glob(_Search[GlobArguments]):
    name = GLOB
    kind = "Glob"
    description = "Find files by name, as with src/**/*.{ts,js}. Skips what git ignores."
    arguments = GlobArguments
    _more = "[Only the first {} files. Narrow the search.]"

    async def run(self, arguments: GlobArguments) -> Output:
        return await self._search(arguments, arguments.pattern)


class Grep(_Search[GrepArguments]):
    name = GREP
    kind = "Grep"
    description = (
        "Find lines by Python regular expression, in any case unless it has a capital. "
        "Skips what git ignores."
    )
    arguments = GrepArguments
    _more = "[More matches follow. Go on with offset {}, or narrow the search.]"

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
        context = min(arguments.context, search_worker.MAX_CONTEXT)
        return await self._search(arguments, arguments.include, arguments.pattern, context)
