"""Reading the `[mcp]` section of config.toml, as OpenHands 0.x defined it."""

import re
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from handrail.config.context import LoadContext, Report
from handrail.config.documents import read_text
from handrail.config.field_rules import Problem
from handrail.config.mcp.schemas import find_problem
from handrail.config.mcp.servers import build_server, expand_environment, report_invalid
from handrail.config.scalars import as_float, did_you_mean
from handrail.config.values import McpServer
from handrail.formats.nodes import MAX_DEPTH, Node, ParseError, too_deep

_SECTION = re.compile(r"^[ \t]*(?:\[{1,2} *mcp *[.\]]|mcp *(?:\.|= *\{))", re.MULTILINE)
_DEEP_KEY = re.compile(rf"^[ \t\[]*+(?:[\w\"' -]++\.){{{MAX_DEPTH}}}", re.MULTILINE)
_LISTS = {"sse_servers": "sse", "shttp_servers": "http", "stdio_servers": "stdio"}
_DEFAULT_TIMEOUT, _MAX_TIMEOUT = 60, 3600


def find_section(context: LoadContext, path: Path) -> int | None:
    """Return the line of `[mcp]`, if any. A config.toml without it belongs to another tool."""
    if not context.may_follow(path):
        return None
    try:
        text = context.reader.source(path).text
    except ParseError as error:  # one too large to search is reported, if the runtime reads it
        is_read = "config.toml" in context.runtime.mcp_sources
        return 1 if is_read and error.code == "file-too-large" else None
    match = _SECTION.search(text)
    return text.count("\n", 0, match.start()) + 1 if match else None


def read_toml(report: Report, section_line: int) -> list[McpServer]:
    text = read_text(report) or ""
    section, lines = _parse(text, report).get("mcp"), text.replace("'", '"').split("\n")
    if not isinstance(section, dict):
        return []
    servers: dict[str, McpServer] = {}
    for key, entries in section.items():
        line = _line_of(key, lines, section_line)
        if key not in _LISTS or not isinstance(entries, list):
            message = f"`{key}` is not a list of servers that `[mcp]` has, so it is ignored."
            fix = did_you_mean(key, _LISTS.keys() - {key}, f"Use lists named {', '.join(_LISTS)}.")
            report.note("mcp-field-ignored", line, message, fix)
            continue
        for written in entries:
            entry = {"url": written} if isinstance(written, str) else written
            if isinstance(entry, dict) and (target := entry.get("url") or entry.get("name")):
                line = _line_of(f'{target}"', lines, line)
            if server := _server(Node(entry, line), _LISTS[key], servers, report):
                servers[server.name] = server
    return list(servers.values())


def _parse(text: str, report: Report) -> dict[str, Any]:
    import tomllib  # few projects have the section

    if deep := _DEEP_KEY.search(text):  # tomllib's time and memory are quadratic in key depth
        report.reject_for(too_deep(text.count("\n", 0, deep.start()) + 1))
        return {}
    try:
        return tomllib.loads(text)
    except RecursionError:
        report.reject_for(too_deep(1))
    except ValueError as error:
        line = int(match[1]) if (match := re.search(r"at line (\d+)", str(error))) else 1
        report.reject("mcp-invalid", line, f"This is not valid TOML ({error})", "Correct it.")
    return {}


def _server(
    node: Node, transport: str, taken: dict[str, McpServer], report: Report
) -> McpServer | None:
    entry = node.value if isinstance(node.value, dict) else {}
    name = str(entry.get("name") or transport)
    found: Problem | None
    try:
        declared = _settings(entry, transport)
        expanded, used = expand_environment(declared, report)
        found = find_problem(declared, "lenient") or _out_of_range(expanded)
        if not found and not entry.get("name"):
            host = urlsplit(expanded.get("url", "")).hostname or Path(entry["command"]).stem
            name = re.sub(r"[^\w-]", "_", host)
    except ValueError as error:
        found = Problem("", str(error).lower())
    if found:
        report_invalid(name, node, found, report, skip=True)
        return None
    if name in taken:  # two addresses on one host
        name = f"{name}_{len(taken) + 1}"
    return build_server(name, report.at(node.line), expanded, declared, used)


def _settings(entry: dict[str, Any], transport: str) -> dict[str, Any]:
    """Convert the entry to the form that a JSON file uses."""
    keys = ("command", "args", "env") if transport == "stdio" else ("url", "api_key", "timeout")
    settings = {"transport": transport} | {key: entry[key] for key in keys if key in entry}
    if transport == "http":
        settings.setdefault("timeout", _DEFAULT_TIMEOUT)
    if isinstance(args := settings.get("args"), str):
        settings["args"] = shlex.split(args)
    if isinstance(env := settings.get("env"), str):
        pairs = (pair.strip().partition("=") for pair in env.split(",") if pair.strip())
        settings["env"] = {name: value for name, _, value in pairs}
    return settings


def _out_of_range(settings: dict[str, Any]) -> Problem | None:
    if not 1 <= (as_float(settings.get("timeout", 1)) or 0) <= _MAX_TIMEOUT:
        return Problem("timeout", f"`timeout` must be 1 to {_MAX_TIMEOUT} seconds")
    url = urlsplit(settings.get("url", ""))
    if "url" in settings and not (url.scheme in ("http", "https") and url.hostname):
        return Problem("url", "`url` must start with http:// or https:// and a host")
    return None


def _line_of(needle: str, lines: list[str], first_line: int) -> int:
    """Return the next line that holds `needle`, since tomllib keeps no positions."""
    later = range(first_line, len(lines) + 1)
    return next((line for line in later if needle in lines[line - 1]), first_line)
