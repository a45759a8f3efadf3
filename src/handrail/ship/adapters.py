"""Scripts that are copied into projects and plugins, and run there without Handrail."""

from functools import cache
from pathlib import Path

from handrail import standalone
from handrail.edits import File

CLAUDE, CURSOR, RULES = "claude_hook.py", "cursor_hook.py", "tool_rules.py"


@cache
def script(name: str) -> File:
    return File(Path(standalone.__file__).with_name(name).read_bytes())
