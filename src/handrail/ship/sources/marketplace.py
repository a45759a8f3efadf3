"""Resolve a package name to its source through a marketplace index."""

import os
import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from handrail.errors import HandrailError
from handrail.ship.bundle import as_list
from handrail.ship.folder import Folder
from handrail.ship.sources import address
from handrail.ship.sources.address import Source
from handrail.ship.sources.fetch import Fetched, Fetcher
from handrail.text import closest

DEFAULT_MARKETPLACE = "github:OpenHands/extensions"
INDEXES = (".plugin/marketplace.json", ".claude-plugin/marketplace.json")
_NAME = re.compile(r"\w[\w.-]*")


def resolve_source(text: str, ref: str | None, marketplace: str | None, fetcher: Fetcher) -> Source:
    """Return the source that `text` names. A bare name is looked up, unless it is a local path."""
    if not marketplace and (os.path.exists(text) or not _NAME.fullmatch(text)):
        return address.parse(text, ref)
    index = fetcher.fetch(address.parse(marketplace or _default_marketplace(), ref))
    entries = _entries(index.folder)
    if text not in entries:
        close = closest(text, entries, cutoff=0.6)
        hint = f"; did you mean {close}?" if close else ""
        raise HandrailError(f"the marketplace {index.source} has no {text}{hint}")
    return _entry_source(entries[text], index)


def _default_marketplace() -> str:
    """Return the public registry, unless OpenHands' environment variables override it."""
    return (
        os.environ.get("EXTENSIONS_PATH")
        or f"{DEFAULT_MARKETPLACE}#{os.environ.get('EXTENSIONS_REF', '')}"
    )


def _entries(folder: Folder) -> dict[str, dict[str, Any]]:
    """Return the index's entries by name, plus the skill and plugin folders that it omits."""
    entries: dict[str, dict[str, Any]] = {
        path.name: {"name": path.name, "source": f"{kind}/{path.name}"}
        for kind in ("skills", "plugins")
        for path in (folder.root / kind).glob("*/")
    }
    for name in filter(folder.has, reversed(INDEXES)):
        index = folder.json(name)
        for entry in as_list(index.get("skills")) + as_list(index.get("plugins")):
            if isinstance(entry, dict) and isinstance(entry.get("name"), str):
                entries[entry["name"]] = entry
    return entries


def _entry_source(entry: dict[str, Any], index: Fetched) -> Source:
    given, source = entry.get("source"), None
    if isinstance(given, str):
        source = address.parse_remote(given) or index.source.within(given)
    elif isinstance(given, dict):
        url = str(given.get("url") or given.get("repo"))
        if source := address.parse_remote(url) or address.parse_remote(f"github:{url}"):
            ref = str(given.get("sha") or given.get("ref") or source.ref)
            source = replace(source, ref=ref).within(str(given.get("path") or ""))
    if source is None:
        raise HandrailError(f"the marketplace gives {entry['name']} no path or git source")
    skills = tuple(str(PurePosixPath(str(path))) for path in as_list(entry.get("skills")))
    return replace(source, entry=entry["name"], skills=skills)
