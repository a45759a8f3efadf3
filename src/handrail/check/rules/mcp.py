"""Rules for MCP settings: credentials written into them, and variables that are not expanded."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from handrail.check.findings import Finding, Place, warning
from handrail.check.lines import line_with, lines_of
from handrail.config.values import McpServer
from handrail.credentials.labels import find_labelled
from handrail.credentials.placeholders import is_placeholder
from handrail.credentials.token_formats import find_by_format
from handrail.shell.programs import SHELLS

_MIN_SECRET_LENGTH = 8
_UNEXPANDED = re.compile(r"\$\{CLAUDE_PLUGIN_ROOT\}|\$\{env:\w+\}|(?<![\w$])\$[A-Z][A-Z0-9_]{2,}\b")
_FLAG_AND_VALUE = re.compile(r"""(["']--[\w-]+)["'](,\s*)["']""")


def check_secrets(path: Path) -> Iterator[Finding]:
    text = "\n".join(lines_of(path))
    if path.suffix == ".md":  # servers are declared in the frontmatter
        text = text.partition("\n---")[0]
    # `"--token", "x"` becomes `"--token=  x"`, every character staying in its place.
    flat = _FLAG_AND_VALUE.sub(lambda pair: f'{pair[1]}={" " * len(pair[2])}"', text)
    spans = find_by_format(text) + find_labelled(flat)
    real = [start for start, end in spans if _is_credential(text[start:end])]
    for line in sorted({text.count("\n", 0, start) + 1 for start in real}):
        message = "This looks like a real credential, and everyone who has the file has it too."
        fix = "Write `${NAME}` and set NAME in the environment. If it was committed, revoke it."
        yield warning("mcp-secret", Place(path, line), message, fix, "loads")


def check_variables(server: McpServer) -> Iterator[Finding]:
    """Report variables that stay as text. Those that name folders are already expanded."""
    written = json.dumps(dict(server.declared), default=str)
    uses_shell = os.path.basename(server.command or "") in SHELLS
    for found in dict.fromkeys(_UNEXPANDED.findall(written)):
        if uses_shell and "ROOT" not in found:
            continue
        name = "SKILL_ROOT" if "PLUGIN_ROOT" in found else re.sub(r"env:|[${}]", "", found)
        message = f"`{found}` is not expanded, so `{server.name}` is given that very text."
        at = line_with(server.origin, found)
        yield warning("mcp-variable-unexpanded", at, message, f"Write `${{{name}}}`.")


def _is_credential(value: str) -> bool:
    return len(value) >= _MIN_SECRET_LENGTH and not is_placeholder(value, lenient=True)
