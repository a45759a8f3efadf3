"""Checking a marketplace.json, and finding the local plugins and skills that it lists."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from handrail.check.findings import Finding, Place, error, warning
from handrail.check.lines import lines_of, read_head
from handrail.encoding import decode

MANIFEST_FOLDERS = (".plugin", ".claude-plugin")
_TEXT_FIELDS = ("description", "version", "category", "homepage")
_REMOTE_KEYS = {"github": "repo", "url": "url"}
_REQUIRED_FIELDS = "It needs `name` and `owner.name`, and each entry a `name` and a `source`."


def read_marketplace(root: Path) -> "Marketplace | None":
    paths = (root / folder / "marketplace.json" for folder in MANIFEST_FOLDERS)
    path = next(filter(os.path.exists, paths), None)
    return Marketplace(root, path).read() if path else None


@dataclass(slots=True)
class Marketplace:
    root: Path
    path: Path
    findings: list[Finding] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)  # of its local plugins and skills

    def read(self) -> Self:
        path = self.path
        content = read_head(path)
        if (file := decode(content)) and file.bad_line:
            cause = f"On this line, {file.describe_bad_byte(file.bad_line)}"
            self._reject(Place(path, file.bad_line), cause, "Save the file as UTF-8.")
            return self
        try:
            data = json.loads(content.decode())
        except (ValueError, RecursionError) as problem:
            at = Place(path, getattr(problem, "lineno", 1))
            self._reject(at, f"This is not valid JSON ({getattr(problem, 'msg', problem)})")
            return self
        for cause in _problems(data):
            self._reject(Place(path), cause)
        for kind in ("plugins", "skills"):
            if isinstance(data, dict) and isinstance(data.get(kind), list):
                names: set[str] = set()
                for entry in data[kind]:
                    self._check_entry(kind, entry, data, names)
        return self

    def _reject(self, at: Place, cause: str, fix: str = _REQUIRED_FIELDS) -> None:
        message = f"{cause}, so the whole marketplace is rejected."
        self.findings.append(error("marketplace-invalid", at, message, fix, "dropped"))

    def _place(self, entry: Any) -> Place:
        """Return the line of an entry's source, or else of its name."""
        lines = lines_of(self.path)
        for key in ("source", "name"):
            if isinstance(entry, dict) and isinstance(entry.get(key), str):
                pair = re.compile(rf'"{key}"\s*:\s*"{re.escape(entry[key])}"')
                if found := [at for at, line in enumerate(lines, 1) if pair.search(line)]:
                    return Place(self.path, found[-1])
        return Place(self.path)

    def _check_entry(self, kind: str, entry: Any, data: dict[str, Any], names: set[str]) -> None:
        if problems := list(_entry_problems(kind, entry)):
            self._reject(self._place(entry), problems[0])
            return
        name, source = entry["name"], entry["source"]
        if name in names:
            message = f"An earlier entry is called `{name}` too, so this one cannot be installed."
            at = self._place(entry)
            self.findings.append(warning("marketplace-duplicate", at, message, "Rename it."))
        names.add(name)
        if problem := self._check_source(kind, source, data):
            message, fix = f"{problem[0]}, so `{name}` cannot be installed.", problem[1]
            self.findings.append(error("marketplace-source", self._place(entry), message, fix))

    def _check_source(self, kind: str, source: Any, data: dict[str, Any]) -> tuple[str, str] | None:
        """Return what is wrong with a source and the fix, or record it if it is a local folder."""
        if isinstance(source, dict):
            if source["source"] in _REMOTE_KEYS:
                return None
            return f"`{source['source']}` is no kind of source", "Use `github` or `url`."
        if source.startswith(("/", "~")) or "://" in source:
            return None
        if kind == "plugins" and source.startswith(("github:", "git@")):
            return f"`{source}` is taken for a folder", 'Use {"source": "github", "repo": "…"}.'
        # OpenHands strips every leading dot and slash from a plugin's path.
        folder = self.root / (source.lstrip("./") if kind == "plugins" else source)
        if os.path.isdir(folder):
            if (folder := folder.resolve()).is_relative_to(self.root):
                self.folders.append(folder)
            return None
        if os.path.isdir(self.root / source):
            cause = f"`{source}` is read as `{source.lstrip('./')}`, which does not exist"
            return cause, "Move it to a folder, inside the repository, that starts with no dot."
        metadata = data.get("metadata")
        base = metadata.get("pluginRoot") if isinstance(metadata, dict) else None
        if isinstance(base, str) and os.path.isdir(self.root / base / source):
            whole = os.path.normpath(f"{base}/{source}")
            return "`pluginRoot` is ignored", f"Write the whole path, `./{whole}`."
        return f"`{source}` does not exist", "Correct the path, or remove the entry."


def _problems(data: Any) -> Iterator[str]:
    if not isinstance(data, dict):
        yield "The file does not hold an object"
        return
    if not isinstance(data.get("name"), str):
        yield "`name` is missing"
    if not (isinstance(data.get("owner"), dict) and isinstance(data["owner"].get("name"), str)):
        yield "`owner.name` is missing"
    if not isinstance(data.get("metadata"), dict | None):
        yield "`metadata` is not an object"
    for kind in ("plugins", "skills"):
        if not isinstance(data.get(kind, []), list):
            yield f"`{kind}` is not a list"


def _entry_problems(kind: str, entry: Any) -> Iterator[str]:
    if not (isinstance(entry, dict) and isinstance(entry.get("name"), str)):
        yield f"An entry of `{kind}` has no `name`"
        return
    name, source = entry["name"], entry.get("source")
    if isinstance(source, dict) and kind == "plugins" and isinstance(source.get("source"), str):
        needed = _REMOTE_KEYS.get(source["source"])
        if needed and not source.get(needed):
            yield f"The source of `{name}` has no `{needed}`"
    elif not isinstance(source, str):
        yield f"`{name}` has no usable `source`"
    for key in _TEXT_FIELDS:
        if not isinstance(entry.get(key), str | None):
            yield f"The `{key}` of `{name}` is not a string"
    for key in ("keywords", "tags"):
        if kind == "plugins" and not isinstance(entry.get(key, []), list):
            yield f"The `{key}` of `{name}` are not a list"
