"""MCP settings: credentials written into them, and variables that are not filled in."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from handrail.check.findings import Finding, warning
from handrail.check.lines import line_with, lines_of
from handrail.config.values import McpServer
from handrail.credentials import labels

_SHORTEST = 8
_STAND_IN = re.compile(
    r"[{}<>]|^\$|(?-i:\$[A-Z_]{2})|\*\*|\.\.\.|…|^[/~.]|://|(?-i:^[A-Z_]+$)|(.)\1{5}|your|example|placeholder"
    r"|change.?(me|this)|replace|dummy|redacted|[-_]here|^(password|postgres)$",
    re.IGNORECASE,
)
_UNEXPANDED = re.compile(r"\$\{CLAUDE_PLUGIN_ROOT\}|\$\{env:\w+\}|(?<![\w$])\$[A-Z][A-Z0-9_]{2,}\b")
_FLAG_AND_VALUE = re.compile(r"""(["']--[\w-]+)["'](,\s*)["']""")


def check_secrets(path: Path) -> Iterator[Finding]:
    text = "\n".join(lines_of(path))
    if path.suffix == ".md":  # servers are declared in the frontmatter
        text = text.partition("\n---")[0]
    # `"--token", "x"` becomes `"--token=  x"`, every character staying in its place.
    flat = _FLAG_AND_VALUE.sub(lambda pair: f'{pair[1]}={" " * len(pair[2])}"', text)
    spans = labels.recognisable(text) + labels.labelled(flat)
    real = [start for start, end in spans if _is_credential(text[start:end])]
    for line in sorted({text.count("\n", 0, start) + 1 for start in real}):
        yield Finding(
            "mcp-secret",
            "warning",
            path,
            line,
            "This looks like a real credential, and everyone who has the file has it too.",
            "Write `${NAME}` and set NAME in the environment. If it was committed, revoke it.",
            verdict="loads",
        )


def check_variables(server: McpServer) -> Iterator[Finding]:
    """`declared` has the variables that name folders filled in already."""
    written = json.dumps(dict(server.declared), default=str)
    uses_shell = os.path.basename(server.command or "") in ("sh", "bash", "zsh")
    for found in dict.fromkeys(_UNEXPANDED.findall(written)):
        if uses_shell and "ROOT" not in found:
            continue
        right = (
            "${SKILL_ROOT}"
            if "PLUGIN_ROOT" in found
            else "${" + re.sub(r"env:|[${}]", "", found) + "}"
        )
        yield warning(
            "mcp-variable-unexpanded",
            line_with(server.origin, found),
            f"`{found}` is not expanded, so `{server.name}` is given that very text.",
            f"Write `{right}`.",
        )


def _is_credential(value: str) -> bool:
    return len(value) >= _SHORTEST and not _STAND_IN.search(value)
