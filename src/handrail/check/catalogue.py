"""The description of each finding code, from codes/*.toml, as `explain` and the docs show it."""

import textwrap
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path

from click import style

from handrail.config.values import Severity
from handrail.errors import HandrailError
from handrail.text import closest

_TOPICS = {
    "files": "Any file",
    "hooks": "hooks.json",
    "scripts": "Hook commands and scripts",
    "skills": "Skills, microagents and instructions",
    "agents": "Agents",
    "mcp": "MCP servers",
    "plugins": "Plugins and marketplaces",
}
_FENCES = {".json": "json", ".md": "markdown", ".sh": "sh", ".py": "python", ".toml": "toml"}
_PAGE_START = """\
# Codes

Every finding of `handrail check` has one of these codes. A code keeps its meaning from release to
release. `handrail explain CODE` prints one entry, and `handrail explain --format markdown` writes
this page.
"""


@dataclass(frozen=True, slots=True)
class Entry:
    code: str
    topic: str
    title: str
    severity: Severity  # that of its example; a milder case may be reported more mildly
    why: str
    fixable: bool = False
    event: str | None = None  # the example is a script that this event runs
    wrong: Mapping[str, str] = field(default_factory=dict)  # text by path
    right: Mapping[str, str] = field(default_factory=dict)

    def examples(self) -> list[tuple[str, str, str]]:
        """Return "Wrong" or "Right", the caption and the text of each example file."""
        role = f", run on {self.event}" if self.event else ""
        return [
            (label, path + role, text.rstrip("\n"))
            for label, files in (("Wrong", self.wrong), ("Right", self.right))
            for path, text in files.items()
        ]

    def summary(self) -> str:
        fixable = " `--fix` repairs it where the answer is clear." if self.fixable else ""
        return f"{self.severity.capitalize()}.{fixable}"

    def markdown(self) -> str:
        parts = [f"**{self.title}.** {self.summary()}", self.why]
        for label, caption, text in self.examples():
            path, comma, role = caption.partition(",")
            fence = _FENCES.get(Path(path).suffix, "")
            parts.append(f"{label} (`{path}`{comma}{role}):\n\n```{fence}\n{text}\n```")
        return "\n\n".join(parts)


@cache
def catalogue() -> dict[str, Entry]:
    entries = {}
    for name, topic in _TOPICS.items():
        text = (Path(__file__).parent / "codes" / f"{name}.toml").read_text(encoding="utf-8")
        for code, values in tomllib.loads(text).items():
            entries[code] = Entry(code, topic, **{**values, "why": values["why"].strip()})
    return entries


def lookup(code: str) -> Entry:
    if entry := catalogue().get(code.lower()):
        return entry
    close = closest(code, catalogue(), cutoff=0.5)
    hint = f"did you mean {close}?" if close else "`handrail explain` lists them"
    raise HandrailError(f"{code} is not a code; {hint}")


def explanation(entry: Entry) -> str:
    parts = [f"{style(entry.code, bold=True)}: {entry.title}\n{entry.summary()}", entry.why]
    for label, caption, text in entry.examples():
        heading = style(label, fg="red" if label == "Wrong" else "green")
        parts.append(f"{heading} ({caption}):\n{textwrap.indent(text, '    ')}")
    return "\n\n".join(parts)


def index() -> str:
    width = max(map(len, catalogue()))
    return "\n\n".join(
        style(topic, bold=True)
        + "".join(f"\n  {one.code:{width}}  {one.severity:7}  {one.title}" for one in entries)
        for topic, entries in _by_topic()
    )


def reference_page() -> str:
    parts = [_PAGE_START.rstrip()]
    for topic, entries in _by_topic():
        table = ["| Code | Severity | `--fix` | Meaning |", "|---|---|---|---|"]
        for one in entries:
            fixable = "yes" if one.fixable else ""
            link = f"[{one.code}](#{one.code})"
            table.append(f"| {link} | {one.severity} | {fixable} | {one.title} |")
        parts += [f"## {topic}", "\n".join(table)]
        parts += [f"### {one.code}\n\n{one.markdown()}" for one in entries]
    return "\n\n".join(parts)


def _by_topic() -> Iterator[tuple[str, list[Entry]]]:
    for topic, entries in groupby(catalogue().values(), key=lambda entry: entry.topic):
        yield topic, list(entries)
