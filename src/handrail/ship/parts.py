"""Read and write what a package owns in a project or home: files, or entries in shared files."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handrail import places
from handrail.edits import File, Plan, read_json, write_json
from handrail.errors import HandrailError
from handrail.ship import blocks
from handrail.ship.bundle import Json
from handrail.ship.secrets import holds_secret

HOOKS = ".openhands/hooks.json"
USER_SERVERS = ".openhands/mcp.json"


@dataclass(frozen=True, slots=True)
class Target:
    """Maps names such as `.agents/skills/x`, which both levels share, to real paths."""

    root: Path
    user: bool = False

    @classmethod
    def at(cls, level: str) -> "Target":
        return cls(Path.home().resolve(), user=True) if level == "user" else cls(Path.cwd())

    def path(self, name: str) -> Path:
        top, _, rest = name.partition("/")
        if self.user and top == ".openhands":
            return Path(places.openhands_dir(), rest)
        if self.user and top == ".handrail":
            return Path(places.state_dir(), rest)
        return self.root / name

    def plan(self) -> Plan:
        # A user's own top folders may be links into their dotfiles; a project's are not trusted.
        tops = (".agents", ".openhands", ".handrail") if self.user else ()
        return Plan(self.root, *map(self.path, tops))


@dataclass(frozen=True, slots=True, order=True)
class Part:
    path: str
    entry: str = ""  # `block NAME`, `toml NAME LIST`, `server NAME` or `hook EVENT ID`

    def __str__(self) -> str:
        return f"{self.path} ({self.entry})" if self.entry else self.path

    @property
    def kind(self) -> str:
        return self.entry.partition(" ")[0] or "file"

    @property
    def label(self) -> str:
        return self.entry.partition(" ")[2]


Parts = dict[Part, File]


def text_file(text: str) -> File:
    return File(text.encode(errors="backslashreplace"))  # a lone surrogate stays a JSON escape


def json_file(value: object) -> File:
    return text_file(json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def hook_part(path: str, event: str, group: Json) -> Parts:
    return {Part(path, f"hook {event} {_hook_id(group)}"): json_file(group)}


def fingerprint(file: File) -> str:
    return file.digest + ("+x" if file.executable else "")


class Tree:
    """A target's files with a plan's changes applied, read and written part by part."""

    def __init__(self, target: Target, plan: Plan | None = None) -> None:
        self.target = target
        self.plan = target.plan() if plan is None else plan

    def get(self, part: Part) -> File | None:
        path = self.target.path(part.path)
        if part.kind == "file":
            return self.plan.read(path)
        if part.kind in ("block", "toml"):
            find = blocks.find if part.kind == "block" else blocks.find_servers
            body = find(self.text(part.path), part.label, part.path)
            return None if body is None else text_file(body)
        container, key = _locate_entry(self.json(part.path), part)
        return None if key is None else json_file(container[key])

    def set(self, part: Part, file: File | None) -> None:
        """Write a part, or remove it if `file` is None."""
        path = self.target.path(part.path)
        if part.kind == "file" and file:
            self.plan.write(path, file.data, mode=file.mode)
        elif part.kind == "file":
            self.plan.delete(path)
        elif part.kind in ("block", "toml"):
            put = blocks.put if part.kind == "block" else blocks.put_servers
            where = (self.text(part.path), part.label, part.path)
            edited = put(*where, file.data.decode()) if file else blocks.drop(*where)
            self.plan.write_text(path, edited)
        else:
            document = self.json(part.path)
            container, key = _locate_entry(document, part)
            if not file:
                del container[key]
            elif key is None and isinstance(container, list):
                container.append(json.loads(file.data))
            else:
                container[part.label if key is None else key] = json.loads(file.data)
            private = part.kind == "server" and file and holds_secret(json.loads(file.data))
            mode = 0o600 if private and not path.exists() else None
            write_json(self.plan, path, document, mode=mode)

    def files(self, parts: Parts) -> dict[str, File]:
        """Return the whole files that hold `parts`."""
        return {part.path: file for part in parts if (file := self.get(Part(part.path)))}

    def text(self, name: str) -> str:
        return self.plan.read_text(self.target.path(name)) or ""

    def json(self, name: str) -> Json:
        value = read_json(self.plan, self.target.path(name))
        if not isinstance(value, dict | None):
            raise HandrailError(f"{name} must hold a JSON object")
        return value or {}


def events(document: Json) -> Json:
    """Return the map of events in a hooks file, with or without its `hooks` wrapper."""
    found = document.setdefault("hooks", {}) if not document or "hooks" in document else document
    if not isinstance(found, dict):
        raise HandrailError('"hooks" in hooks.json must be an object')
    return found


def _locate_entry(document: Json, part: Part) -> tuple[Any, Any]:
    """Return the part's list or object, created if need be, and its key there or None."""
    if part.kind == "server":
        servers = document.setdefault("mcpServers", {})
        if not isinstance(servers, dict):
            raise HandrailError(f'"mcpServers" in {part.path} must be an object')
        return servers, part.label if part.label in servers else None
    event, _, identity = part.label.partition(" ")
    known = events(document)
    # OpenHands refuses a file that spells one event in two ways.
    spelling = next((key for key in known if key.replace("_", "").lower() == event.lower()), event)
    groups = known.setdefault(spelling, [])
    if not isinstance(groups, list):
        raise HandrailError(f'"{spelling}" in {part.path} must be a list')
    indexes = (index for index, group in enumerate(groups) if _hook_id(group) == identity)
    return groups, next(indexes, None)


def _hook_id(group: Any) -> str:
    """Hash a hook's matcher and command, so that a new timeout counts as an edit of it."""
    try:
        first = group["hooks"][0]
        key = [group.get("matcher"), first.get("command"), first.get("prompt")]
    except (LookupError, TypeError, AttributeError):
        return ""
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]
