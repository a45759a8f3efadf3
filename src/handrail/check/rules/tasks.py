"""Finding the commands that must fail because the project lacks a target, a script or a file."""

import json
import os
import re
from pathlib import Path

from handrail.check.lines import read_head
from handrail.check.scripts.facts import UNKNOWN, Command


def what_is_missing(command: Command, code: str) -> str | None:
    """Say what the project lacks for this command. `code` is the script, which may provide it."""
    if (folder := command.folder) is None or UNKNOWN in command.line or not os.path.isdir(folder):
        return None
    file, lack = "", None
    match command.line.split():
        case ["make", *targets] if all(re.fullmatch(r"\w[\w.-]*|-s", one) for one in targets):
            names = ("GNUmakefile", "makefile")
            file = next((name for name in names if os.path.exists(folder / name)), "Makefile")
            lack = _missing_target(folder / file, targets)
        case ["npm", "run", name] | ["npm", "test" as name]:
            folder = next((up for up in (folder, *folder.parents) if _is_top(up)), folder)
            file, lack = "package.json", _missing_script(folder / "package.json", name)
        case [*_, "install", "-r", name] if "pip" in command.line and not re.search("[:$]", name):
            file = name
    is_provided = re.search(r"\b(cmake|configure|git (clone|checkout))\b", code)
    is_tested = re.search(rf"(\s-[ef]\s|>|\b(grep|jq|cp)\s).*{re.escape(file)}", code)
    if not file or is_provided or is_tested:
        return None
    if not os.path.exists(folder / file):
        return f"there is no `{file}`"
    return lack and f"`{file}` has no {lack}"


def _is_top(folder: Path) -> bool:
    return os.path.exists(folder / "package.json") or os.path.exists(folder / ".git")


def _missing_target(makefile: Path, targets: list[str]) -> str | None:
    rules = read_head(makefile).decode(errors="replace")
    if re.search(r"(?m)^\s*-?s?include\b|^[^\t#=:]*([%$]|\.DEFAULT\b)[^=:\n]*:(?!=)", rules):
        return None  # any target may have a rule
    known = {"-s", *re.findall(r"[\w.-]+", rules), *os.listdir(makefile.parent)}
    return next((f"target `{name}`" for name in targets if name not in known), None)


def _missing_script(package: Path, name: str) -> str | None:
    try:
        scripts = json.loads(read_head(package)).get("scripts", {})
        return None if name in scripts else f"script `{name}`"
    except (ValueError, AttributeError, TypeError, RecursionError):
        return None
