"""The `glob` and `grep` tools."""

import json
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from handrail.agent.tools import finder
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError, clip
from handrail.agent.tools.textfile import inside, locate
from handrail.process.runner import Processes

TIMEOUT = 30


class GlobArguments(Arguments):
    pattern: str
    path: str | None = None
    """Where to look, if not in the whole project."""


class GrepArguments(GlobArguments):
    include: str | None = None
    """A glob for the files, such as *.py."""


A = TypeVar("A", bound=GlobArguments)


class _Search(Tool[A]):
    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self._root = root
        self._processes = Processes(root, environment)

    def parse(self, given: Any) -> A:
        arguments = super().parse(given)
        self._start(arguments)
        return arguments

    def title(self, arguments: A) -> str:
        return arguments.pattern + (f" in {arguments.path}" if arguments.path else "")

    def harmless(self, arguments: A) -> bool:
        return inside(self._root, self._start(arguments))

    def paths(self, arguments: A) -> list[str]:
        return [arguments.path] if arguments.path else []

    def failure_fields(self, arguments: A) -> dict[str, Any]:
        return self._fields(arguments, [], False)

    def _fields(self, arguments: A, files: list[str], truncated: bool) -> dict[str, Any]:
        start = str(self._start(arguments))
        return {"pattern": arguments.pattern, "search_path": start, "truncated": truncated}

    def _start(self, arguments: A) -> Path:
        return locate(self._root, arguments.path or "")

    async def _search(self, arguments: A, glob: str | None, pattern: str | None) -> Output:
        start = self._start(arguments)
        if not start.exists():
            raise ToolError(f"{start} does not exist.")
        request = [str(start), glob and glob.removeprefix(f"{start}/"), pattern]
        command = shlex.join(["exec", sys.executable, "-P", "-m", finder.__name__])
        done = await self._processes.run(
            command, timeout=TIMEOUT, stdin=json.dumps(request).encode()
        )
        if done.exit_code != 0:
            cause = done.stderr.strip().rpartition("\n")[2] or f"it took over {TIMEOUT} s"
            raise ToolError(f"The search failed: {cause}. Narrow the path or simplify the pattern.")
        found: dict[str, list[str]] = json.loads(done.stdout)
        files, truncated = list(found)[: finder.MAX_FILES], len(found) > finder.MAX_FILES
        lines = []
        for file in files:
            lines += [file.removeprefix(f"{self._root}/"), *(f"  {hit}" for hit in found[file])]
        note = f"[Only the first {len(files)} files. Narrow the search.]" if truncated else ""
        text = clip("\n".join(lines)) or "Nothing found."
        return Output(text, self._fields(arguments, files, truncated), note=note)


class Glob(_Search[GlobArguments]):
    name = "glob"
    kind = "Glob"
    description = "Find files by name, as with src/**/*.{ts,js}. Skips what git ignores."
    arguments = GlobArguments

    async def run(self, arguments: GlobArguments) -> Output:
        return await self._search(arguments, arguments.pattern, None)

    def _fields(
        self, arguments: GlobArguments, files: list[str], truncated: bool
    ) -> dict[str, Any]:
        return {"files": files, **super()._fields(arguments, files, truncated)}


class Grep(_Search[GrepArguments]):
    name = "grep"
    kind = "Grep"
    description = (
        "Find lines by Python regular expression, in any case unless it has a capital. "
        "Skips what git ignores."
    )
    arguments = GrepArguments

    async def run(self, arguments: GrepArguments) -> Output:
        try:
            re.compile(arguments.pattern)
        except re.error as error:
            raise ToolError(f"The pattern is not a regular expression: {error}.") from None
        return await self._search(arguments, arguments.include, arguments.pattern)

    def _fields(
        self, arguments: GrepArguments, files: list[str], truncated: bool
    ) -> dict[str, Any]:
        shared = super()._fields(arguments, files, truncated)
        return {"matches": files, "include_pattern": arguments.include, **shared}
