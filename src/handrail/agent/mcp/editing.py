"""Adding an MCP server to the project's .mcp.json or the user's mcp.json, and removing one."""

import os
import re
import shlex
from collections.abc import Mapping, MutableSequence, Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import tomlkit

from handrail.agent.mcp.listing import warnings
from handrail.agent.mcp.values import MAX_TIMEOUT
from handrail.config.loader import load_project
from handrail.config.values import McpServer
from handrail.credentials.redaction import is_secret_name
from handrail.edits import Plan, read_json, write_json
from handrail.errors import HandrailError
from handrail.places import openhands_dir

Level = Literal["project", "user"]
Entry = dict[str, Any]

_TOML_LISTS = {"sse": "sse_servers", "http": "shttp_servers", "stdio": "stdio_servers"}


def new_entry(
    target: Sequence[str],
    *,
    transport: str | None = None,
    env: Sequence[str] = (),
    headers: Sequence[str] = (),
    timeout: int | None = None,
    oauth: bool = False,
) -> Entry:
    """Return a server's entry. `target` is a URL, a command's words, or one whole command line.

    `env` holds `NAME=value`, and `headers` holds `Name: value`.
    """
    if not target or not target[0].strip():
        raise HandrailError("Give the server's URL, or the command that starts it.")
    if timeout is not None and not 1 <= timeout <= MAX_TIMEOUT:
        raise HandrailError(f"The timeout must be 1 to {MAX_TIMEOUT} seconds.")
    if transport == "stdio" or not (transport or re.match(r"\s*\w+://", target[0])):
        if headers or oauth:
            raise HandrailError("Headers and OAuth are for a server with a URL.")
        entry = _stdio_entry(target, env)
    elif env or len(target) > 1:
        raise HandrailError("A server with a URL takes no arguments or variables. Use headers.")
    else:
        entry = _remote_entry(target[0].strip(), transport, headers)
    entry |= {"auth": "oauth" if oauth else None, "timeout": timeout}
    return {key: value for key, value in entry.items() if value}


def literal_secrets(entry: Entry) -> list[str]:
    """Return the headers and variables that hold a credential itself, and not `${NAME}`."""
    pairs = {**entry.get("env", {}), **entry.get("headers", {})}.items()
    return [n for n, value in pairs if is_secret_name(n) and "${" not in value]


def plan_add(root: Path, name: str, entry: Entry, level: Level = "project") -> Plan:
    if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        raise HandrailError(f"A server's name is 1 to 64 letters, digits, _ and -, not {name!r}.")
    plan, path = _open(root, level)
    document, table = _read(plan, path)
    existing = next((each for each in _configured(root) if each.name == name), None)
    in_root = existing and existing.origin.path.parent == plan.root
    if name in table or (level == "project" and in_root):
        place = path if name in table or not existing else existing.origin.path
        raise HandrailError(f"{plan.name(place)} already has a server {name}. Remove it first.")
    # Each file has another reader: OpenHands knows `transport`, and Claude Code `type`.
    spelling = {"transport": "type"} if level == "project" else {}
    table[name] = {spelling.get(key, key): value for key, value in entry.items()}
    private = level == "user" and (not plan.read(path) or literal_secrets(entry))
    write_json(plan, path, document, mode=0o600 if private else None)
    return plan


def plan_remove(root: Path, name: str, level: Level | None = None) -> Plan:
    """Plan to remove a server: without a level, the one that is in force."""
    server = next((each for each in _configured(root) if each.name == name), None)
    if server and level != "user" and server.origin.path.name == "config.toml":
        return _remove_from_toml(root, server)
    levels: Sequence[Level] = [level] if level else ["project", "user"]
    for each in levels:
        if plan := _remove_from_json(*_open(root, each), name):
            return plan
    if server and not level:
        raise HandrailError(f"The server {name} comes with {server.origin.path}. Remove it there.")
    absent = f"There is no MCP server {name}{f' at {level} level' if level else ''}."
    raise HandrailError("\n".join([absent, *warnings(load_project(root))]))


def is_removable(server: McpServer) -> bool:
    """Return whether it is in a file of servers, and not part of a plugin or of frontmatter."""
    return not server.origin.plugin and server.origin.path.suffix != ".md"


def plan_remove_server(root: Path, server: McpServer) -> Plan:
    """Plan to remove this very server from its file, whatever others have its name."""
    path = server.origin.path
    if path.name == "config.toml":
        return _remove_from_toml(root, server)
    if server.origin.scope == "user":  # often a link into a dotfiles repository
        root, path = path.resolve().parent, path.resolve()
    if is_removable(server) and (plan := _remove_from_json(Plan(root), path, server.name)):
        return plan
    raise HandrailError(f"The server {server.name} comes with {path}. Remove it there.")


def _stdio_entry(target: Sequence[str], env: Sequence[str]) -> Entry:
    whole_line = len(target) == 1 and not os.path.isfile(target[0])
    try:
        command, *args = shlex.split(target[0]) if whole_line else target
    except ValueError as error:
        raise HandrailError(f"The command cannot be split into words: {error}.") from None
    variables = _parse_pairs(env, r"([A-Za-z_]\w*)=([^\0]*)", "A variable is written NAME=value.")
    return {"command": command, "args": args, "env": variables}


def _remote_entry(url: str, transport: str | None, headers: Sequence[str]) -> Entry:
    if not re.fullmatch(r"(https?://[^\s/:?#]|\$\{)\S*", url):
        raise HandrailError("The URL must start with http:// or https:// and a host.")
    try:
        if "${" not in url:
            _ = urlsplit(url).port  # reading it validates it
    except ValueError:
        raise HandrailError("The URL's host or port is not valid.") from None
    form = r"([A-Za-z0-9_-]+) *: *([ -~]*?) *"
    return {
        "transport": transport or ("sse" if re.search(r"/sse/?(\?|$)", url) else "http"),
        "url": url,
        "headers": _parse_pairs(headers, form, "A header is written `Name: value`, in ASCII."),
    }


def _parse_pairs(items: Sequence[str], form: str, message: str) -> dict[str, str]:
    matches = [re.fullmatch(form, item) for item in items]
    if not all(matches):
        raise HandrailError(message)  # not quoting the item, which may be a bare secret
    return {match[1]: match[2] for match in matches if match}


def _configured(root: Path) -> list[McpServer]:
    project = load_project(root)
    return [*project.mcp_servers, *project.disabled_servers]


def _open(root: Path, level: Level) -> tuple[Plan, Path]:
    if level == "project":
        plan = Plan(root)
        return plan, plan.root / ".mcp.json"
    path = Path(openhands_dir(), "mcp.json").resolve()  # often a link into a dotfiles repository
    return Plan(path.parent), path


def _read(plan: Plan, path: Path) -> tuple[Any, dict[str, Any]]:
    """Return the document, and the part of it that maps names to servers."""
    document = read_json(plan, path)
    document = {} if document is None else document
    if isinstance(document, dict):
        entries = [each for each in document.values() if isinstance(each, dict)]
        if "mcpServers" not in document and any({"command", "url"} & set(e) for e in entries):
            return document, document
        if isinstance(table := document.setdefault("mcpServers", {}), dict):
            return document, table
    raise HandrailError(f'{plan.name(path)} should look like {{"mcpServers": {{...}}}}.')


def _remove_from_json(plan: Plan, path: Path, name: str) -> Plan | None:
    document, table = _read(plan, path)
    if name not in table:
        return None
    del table[name]
    write_json(plan, path, document)
    return plan


def _remove_from_toml(root: Path, server: McpServer) -> Plan:
    plan = Plan(root)
    document: Any = tomlkit.parse(plan.read_text(server.origin.path) or "")
    entries: MutableSequence[Any] = document["mcp"][_TOML_LISTS[server.transport]]
    key = "command" if server.transport == "stdio" else "url"
    tables = [each if isinstance(each, Mapping) else {"url": each} for each in entries]
    named = [index for index, each in enumerate(tables) if each.get("name") == server.name]
    nameless = [index for index, each in enumerate(tables) if "name" not in each]
    alike = [index for index in nameless if tables[index].get(key) == server.declared[key]]
    if len(found := named or alike) != 1:
        raise HandrailError(f"config.toml has several entries like {server.name}. Edit it by hand.")
    del entries[found[0]]
    plan.write_text(server.origin.path, tomlkit.dumps(document))
    return plan
