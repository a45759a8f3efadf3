"""Follows a hook's command into all of the user's code that it runs, and collects the facts."""

import os
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from pathlib import Path

from handrail.check.findings import Place
from handrail.check.lines import read_head
from handrail.check.scripts.facts import UNKNOWN, Call, Facts, KeyPath, Language, Source
from handrail.check.scripts.javascript import read_javascript
from handrail.check.scripts.programs import language_of, strip_wrappers
from handrail.check.scripts.python import read_python
from handrail.check.scripts.shell import read_shell
from handrail.config.values import PLUGIN_ROOTS

_ADAPTER = "claude_hook.py"  # `convert` puts the hooks of other agents behind it
_MAX_CALLS = 100  # for one hook
_MAX_SCRIPT = 128 * 1024  # bytes; more than that is a bundle, not something a person wrote


@dataclass(frozen=True, slots=True)
class HookLocation:
    """Where a hook runs. A plugin that is checked on its own has no project."""

    project: Path | None
    plugin: Path | None
    home: Path | None = None  # known only for the user's own hooks

    @property
    def variables(self) -> dict[str, str]:
        """The intended value of each variable, set or not, so that one mistake hides no other."""
        project, plugin = str(self.project or UNKNOWN), str(self.plugin or UNKNOWN)
        return {
            **dict.fromkeys(("OPENHANDS_PROJECT_DIR", "CLAUDE_PROJECT_DIR"), project),
            **dict.fromkeys(PLUGIN_ROOTS, plugin),
            "HOME": str(self.home or UNKNOWN),
        }

    def owns(self, path: Path) -> bool:
        roots = (self.project, self.plugin, self.home)
        return any(root and path.is_relative_to(root) for root in roots)


def analyse_hook(command: str, place: Place, location: HookLocation, shell: Language) -> Facts:
    """Return the facts about a hook's command and the scripts that it runs."""
    start = Source(command, shell, place, one_line=True)
    return _Analyser(location).read(start, (), location.project)


def shebang(data: bytes) -> list[str]:
    line = data.removeprefix(b"\xef\xbb\xbf").partition(b"\n")[0]
    return line[2:].decode(errors="replace").split() if line.startswith(b"#!") else []


@dataclass(slots=True)
class _Analyser:
    location: HookLocation
    budget: int = _MAX_CALLS

    def read(self, source: Source, stdin: KeyPath | None, folder: Path | None) -> Facts:
        if len(source.text) > _MAX_SCRIPT:
            return Facts(incomplete=True)
        try:
            if source.language == "python":
                return read_python(source, stdin)
            if source.language == "javascript":
                return read_javascript(source, stdin)
            own_name = dict.fromkeys(("0", "BASH_SOURCE"), str(source.start.path))
            facts = read_shell(source, stdin, self.location.variables | own_name, folder)
        except RecursionError:
            return Facts(incomplete=True)
        for call in list(facts.calls):
            self.budget -= 1
            if call.written.endswith(_ADAPTER):
                _merge(facts, self._read_adapted(call), call)
            elif self.budget > 0 and (inner := self._load_target(call, source)):
                _merge(facts, self.read(inner, call.stdin, call.folder), call)
            else:
                facts.incomplete |= call.sets_status or call.shares_stdout
        return facts

    def _read_adapted(self, call: Call) -> Facts:
        """Read an adapted hook. Its input and output are translated, so only its files count."""
        words = call.arguments
        rules = [after for word, after in pairwise(words) if word.endswith("tool_rules.py")]
        if not words or set(rules) - {"if"}:  # permission rules, with no command behind them
            return Facts(incomplete=True)
        plugin = dict(pairwise(words)).get("--plugin-root", UNKNOWN)
        location = replace(self.location, plugin=None if UNKNOWN in plugin else Path(plugin))
        analyser = _Analyser(location, self.budget // 2)
        inner = analyser.read(Source(words[-1], "bash", call.place, one_line=True), (), call.folder)
        return Facts(calls=inner.calls, syntax_errors=inner.syntax_errors, incomplete=True)

    def _load_target(self, call: Call, caller: Source) -> Source | None:
        if isinstance(call.target, Source):
            return call.target
        is_owned = self.location.owns(call.target) and call.target != caller.start.path
        data = read_head(call.target) if is_owned else b""
        if not data or b"\0" in data:
            return None
        if call.interpreter in (".", "source"):
            language = caller.language
        else:
            # A file with no shebang is run by the shell that called it.
            program = call.interpreter or next(iter(strip_wrappers(shebang(data))), caller.language)
            if (found := language_of(program)) is None:
                return None
            language = found
        if not (call.interpreter or shebang(data)):
            language = language_of(os.path.splitext(call.target)[1]) or language
        text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        return Source(text, language, Place(call.target))


def _merge(facts: Facts, inner: Facts, call: Call) -> None:
    """Add a called program's facts, as far as its caller passes on its status and output."""
    if call.from_heredoc and inner.stdin_reads:
        facts.stdin_heredocs.append(call.place)
    inner.stdin_reads = []
    if call.status_discarded and any(one.status == 2 for one in inner.exits):
        facts.discarded_denials.append(call.place)
    if not call.shares_stdout:
        inner.output = []
        inner.replies = [replace(reply, beside=None) for reply in inner.replies]
    for printer in facts.joined_replies:
        is_program = printer.place == call.place and (inner.output or inner.plain_output)
        if is_program or printer.text in inner.printing_functions:
            facts.put_beside(printer)
    if not call.sets_status:
        # Its status may still be passed on, by `set -e` or `exit $?`.
        inner.exits = [replace(one, status=None) for one in inner.exits if one.status in (2, None)]
        inner.last_commands = []
    if not call.always:
        inner.exits = [replace(one, branch=one.branch or "") for one in inner.exits]
        inner.calls = [replace(one, always=False) for one in inner.calls]
    if not (call.always and call.shares_stdout):
        inner.replies = [replace(reply, always=False) for reply in inner.replies]
        inner.plain_output = []
    inner.calls = [
        replace(one, sets_status=one.sets_status and call.sets_status) for one in inner.calls
    ]
    facts.incomplete |= inner.incomplete
    for field in fields(Facts):
        if isinstance(found := getattr(inner, field.name), list):
            getattr(facts, field.name).extend(found)
