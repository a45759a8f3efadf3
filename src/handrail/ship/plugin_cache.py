"""Fetching a plugin for one conversation into a private cache, as a link or a client asks."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from handrail.credentials.secret_files import is_secret_file
from handrail.edits import File
from handrail.errors import HandrailError
from handrail.places import make_state_dir
from handrail.ship.sources import Fetcher, Source, parse


@dataclass(frozen=True, slots=True)
class PluginSource:
    """Where a plugin is, in the words of OpenHands' requests and launch links."""

    source: str
    ref: str | None = None
    repo_path: str | None = None
    parameters: Mapping[str, object] | None = field(default=None, repr=False)

    def parse(self) -> Source:
        return parse(self.source, self.ref).within(self.repo_path or "")


@dataclass(frozen=True, slots=True)
class CachedPlugin:
    folder: Path  # named after its content, so that what was shown is what runs
    commit: str  # empty for a plain folder


def fetch_plugin(wanted: PluginSource) -> CachedPlugin:
    """Copy a plugin into the cache, running nothing in it. This blocks."""
    source = wanted.parse()
    with Fetcher(lambda _: None) as fetcher:
        fetched = fetcher.fetch(source)
        if fetched.file:
            raise HandrailError(f"{source} is a file, not a plugin's folder")
        # A local folder's `.env` must not become readable to an agent by being copied.
        names = (name for name in fetched.folder.names() if source.git or not is_secret_file(name))
        files = {name: fetched.folder.read(name) for name in names}
    name = source.name if source.name.strip(".") else "plugin"
    cache = Path(make_state_dir("plugins"))
    entry = cache / _digest(name, files)
    if not entry.exists():
        with TemporaryDirectory(dir=cache) as scratch:
            _write(Path(scratch, "entry", name), files)
            try:
                os.rename(Path(scratch, "entry"), entry)
            except OSError:
                if not entry.exists():  # or another request was faster
                    raise
    return CachedPlugin(entry / name, fetched.commit)


def with_parameters(message: str, plugins: Sequence[PluginSource]) -> str:
    """Return the first message with the plugins' parameters after it, for the model to read."""
    given = (pair for plugin in plugins for pair in (plugin.parameters or {}).items())
    lines = "".join(f"\n- {name}: {value}" for name, value in given)
    return f"{message}\n\nPlugin parameters:{lines}".strip() if lines else message


def _digest(name: str, files: Mapping[str, File]) -> str:
    listing = [(path, f.mode, hashlib.sha256(f.data).hexdigest()) for path, f in files.items()]
    return hashlib.sha256(ascii((name, listing)).encode()).hexdigest()[:32]


def _write(folder: Path, files: Mapping[str, File]) -> None:
    folder.mkdir(parents=True)
    for name, file in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.data)
        path.chmod(file.mode)
