"""Read a marketplace's index: list and search its entries, and find the source of one."""

import os
import re
from dataclasses import replace
from pathlib import PurePosixPath

from handrail.errors import HandrailError
from handrail.ship.bundle import Json, as_list
from handrail.ship.folder import Folder
from handrail.ship.sources import Fetched, Fetcher, Source, parse, parse_remote
from handrail.text import closest

DEFAULT_MARKETPLACE = "github:OpenHands/extensions"
INDEXES = (".plugin/marketplace.json", ".claude-plugin/marketplace.json")
_NAME = re.compile(r"\w[\w.-]*")
_READ_KEYS = ("name", "source", "skills", "strict")
_ABOUT_KEYS = (
    *("version", "description", "author", "homepage", "repository", "license"),
    *("keywords", "category", "tags"),
)


def resolve_source(text: str, ref: str | None, marketplace: str | None, fetcher: Fetcher) -> Source:
    """Return the source that `text` names. A bare name is looked up, unless it is a local path."""
    if not marketplace and (os.path.exists(text) or not _NAME.fullmatch(text)):
        return parse(text, ref)
    index = fetch_index(marketplace, ref, fetcher)
    known = entries(index.folder)
    if text not in known:
        close = closest(text, known, cutoff=0.6)
        hint = f"did you mean {close}?" if close else "--search WORD finds others"
        raise HandrailError(f"the marketplace {index.source} has no {text}; {hint}")
    return _entry_source(known[text], index)


def fetch_index(marketplace: str | None, ref: str | None, fetcher: Fetcher) -> Fetched:
    public = f"{DEFAULT_MARKETPLACE}#{os.environ.get('EXTENSIONS_REF', '')}"  # OpenHands' variables
    return fetcher.fetch(parse(marketplace or os.environ.get("EXTENSIONS_PATH") or public, ref))


def entries(folder: Folder) -> dict[str, Json]:
    """Return the index's entries by name, plus the skill and plugin folders that it omits."""
    found: dict[str, Json] = {
        path.name: {"name": path.name, "source": f"{kind}/{path.name}"}
        for kind in ("skills", "plugins")
        for path in (folder.root / kind).glob("*/")
    }
    for name in filter(folder.has, reversed(INDEXES)):
        index = folder.json(name)
        metadata = index.get("metadata")
        top = metadata.get("pluginRoot") if isinstance(metadata, dict) else None
        for entry in as_list(index.get("skills")) + as_list(index.get("plugins")):
            if isinstance(entry, dict) and isinstance(entry.get("name"), str):
                found[entry["name"]] = entry
                if top and folder.has_folder(below := f"{top}/{entry.get('source')}"):
                    entry["source"] = below
    return found


def search(folder: Folder, words: str) -> list[Json]:
    """Describe the entries that have all the words in their name or in what they say about it."""
    found = []
    for name, entry in sorted(entries(folder).items()):
        keys = ("name", "description", "keywords", "category", "tags")
        about = " ".join(str(entry.get(key, "")) for key in keys).lower()
        if all(word in about for word in words.lower().split()):
            found.append(
                {"name": name, **{key: entry.get(key) for key in ("version", "description")}}
            )
    return found


def _entry_source(entry: Json, index: Fetched) -> Source:
    given, source = entry.get("source"), None
    if isinstance(given, str):
        source = parse_remote(given) or index.source.within(given)
    elif isinstance(given, dict):
        url = str(given.get("url") or given.get("repo"))
        if source := parse_remote(url) or parse_remote(f"github:{url}"):
            ref = str(given.get("sha") or given.get("ref") or source.ref)
            source = replace(source, ref=ref).within(str(given.get("path") or ""))
    if source is None:
        raise HandrailError(f"the marketplace gives {entry['name']} no path or git source")
    skills = tuple(str(PurePosixPath(str(path))) for path in as_list(entry.get("skills")))
    unread = tuple(key for key in entry if key not in (*_READ_KEYS, *_ABOUT_KEYS))
    return replace(source, entry=entry["name"], skills=skills, unread=unread)
