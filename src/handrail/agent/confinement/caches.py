"""Letting build tools write caches, without changing those that the user's own builds trust."""

import os
from collections.abc import Mapping
from pathlib import Path

# The variable that moves each, and its usual place. Without overlays, these start empty.
_DISPOSABLE = {
    "XDG_CACHE_HOME": ".cache",
    "UV_CACHE_DIR": ".cache/uv",
    "PIP_CACHE_DIR": ".cache/pip",
    "GOCACHE": ".cache/go-build",
    "CCACHE_DIR": ".cache/ccache",
    "npm_config_cache": ".npm",
}
# These hold installed dependencies. Without overlays, they are read-only.
_STORES = {"CARGO_HOME": ".cargo", "GOMODCACHE": "go/pkg/mod", "GRADLE_USER_HOME": ".gradle"}
_INSTALLED_IN_CACHE = (
    *("ms-playwright", "puppeteer", "Cypress", "node", "deno"),
    *("pypoetry", "pre-commit", "huggingface", "torch"),
)


def existing_caches(home: Path, environment: Mapping[str, str]) -> tuple[Path, ...]:
    """Return the outermost cache folders."""
    places = [*_places(_DISPOSABLE | _STORES, home, environment).values(), home / ".m2"]
    found = {path for path in places if os.path.isdir(path)}
    return tuple(sorted(path for path in found if found.isdisjoint(path.parents)))


def private_caches(
    home: Path, environment: Mapping[str, str], overlays: tuple[Path, ...], folder: Path
) -> dict[str, str]:
    """Return the variables that move into `folder` each cache that has no overlay."""
    places = _places(_DISPOSABLE, home, environment)
    moved = [name for name in places if not any(map(places[name].is_relative_to, overlays))]
    moved += (
        name for name, p in _places(_STORES, home, environment).items() if not os.path.exists(p)
    )
    for name in moved:
        (folder / name).mkdir()
    for name in _INSTALLED_IN_CACHE if "XDG_CACHE_HOME" in moved else ():
        if os.path.isdir(installed := places["XDG_CACHE_HOME"] / name):
            (folder / "XDG_CACHE_HOME" / name).symlink_to(installed)
    return {name: str(folder / name) for name in moved}


def _places(table: Mapping[str, str], home: Path, variables: Mapping[str, str]) -> dict[str, Path]:
    return {
        name: Path(os.path.realpath(home / (variables.get(name) or usual)))
        for name, usual in table.items()
    }
