"""The description of each finding code, from codes/*.toml, for `explain`, SARIF and the docs."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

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
