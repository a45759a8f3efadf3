"""Finds the scripts that hooks run, and plugins' hooks files, so that the guard can protect them.

The loader is too slow for the hook, so its answer is cached until one of its sources changes.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from zlib import crc32

from handrail.guard import project_folders
from handrail.places import openhands_dir, state_dir, write_state
from handrail.record import fast_json

CACHE_VERSION = 1
_INSTALLED = {"node_modules", ".venv", "venv"}  # Package managers replace what is in these.


def cache_name(workspace: str) -> str:
    return f"hooks-{crc32(os.fsencode(workspace)):08x}.json"


def hook_files(workspace: str) -> list[str]:
    name = cache_name(workspace)
    key = [CACHE_VERSION, workspace, *_configuration_folders(workspace)]
    with (
        suppress(OSError, ValueError, LookupError, TypeError),
        open(os.path.join(state_dir(), "policy-cache", name), "rb") as file,
    ):
        cached = fast_json.loads(file.read())
        if cached["key"] == key and all(_stamp(p) == old for p, old in cached["stamps"].items()):
            return list(cached["files"])
    files, sources = _load(workspace)
    stamps = {path: _stamp(path) for path in (*files, *sources)}
    with suppress(OSError):  # Without a cache the guard is only slower.
        record = {"key": key, "stamps": stamps, "files": files}
        write_state(fast_json.dumps(record), "policy-cache", name)
    return files


def _load(workspace: str) -> tuple[list[str], list[str]]:
    """Return the files to protect, and the paths whose change could alter that answer."""
    sources = list(_sources(workspace))
    if not any(map(_may_define_hooks, sources)):
        return [], sources
    from pathlib import Path

    from handrail.config.loader import load_hooks_file, load_project
    from handrail.shell.scripts import scripts_run

    projects = [load_project(workspace, resources=False)] if os.path.isdir(workspace) else []
    tables = [path for path in sources if path.endswith("/hooks.json") and os.path.isfile(path)]
    hooks = [hook for each in projects for agent in each.agents for hook in agent.hooks]
    hooks += [hook for each in projects for hook in (*each.hooks, *each.refused_hooks)]
    loaded = {str(hook.origin.path) for hook in hooks}
    # A file that is shadowed here, such as the user's, still applies elsewhere.
    hooks += [h for path in tables if path not in loaded for h in load_hooks_file(Path(path)).hooks]
    scripts = [
        script
        for hook in hooks
        for folder in [os.path.normpath(os.path.join(workspace, hook.origin.cwd))]
        for script in scripts_run(hook.command, folder, hook.origin.plugin_variables)
        if _INSTALLED.isdisjoint(script.removeprefix(workspace).split("/"))
    ]
    return list(dict.fromkeys([*tables, *scripts])), sources


def _sources(workspace: str) -> Iterator[str]:
    """Yield each file that may define a hook, and each folder in which one may appear."""
    manifests = [os.path.join(workspace, name) for name in (".plugin", ".claude-plugin")]
    plugins = [workspace] if any(map(os.path.isdir, manifests)) else []
    yield from manifests
    for folder in _configuration_folders(workspace):
        yield os.path.join(folder, "hooks.json")
        yield from _with_entries(os.path.join(folder, "agents"))
        for name in ("plugins", "plugins/installed"):
            top, *entries = _with_entries(os.path.join(folder, name))
            yield from (top, *entries)
            plugins += entries
    for plugin in plugins:
        for own in (plugin, os.path.join(plugin, "dev.openhands")):
            yield os.path.join(own, "hooks", "hooks.json")
            yield from _with_entries(os.path.join(own, "agents"))


def _may_define_hooks(path: str) -> bool:
    return path.endswith((".json", ".md", ".MD")) and os.path.isfile(path)


def _configuration_folders(workspace: str) -> list[str]:
    roots = (*project_folders(workspace), os.path.expanduser("~"))
    folders = (os.path.join(root, name) for root in roots for name in (".agents", ".openhands"))
    return list(dict.fromkeys([*folders, openhands_dir()]))


def _with_entries(folder: str) -> list[str]:
    with suppress(OSError):
        return [folder, *(os.path.join(folder, name) for name in os.listdir(folder))]
    return [folder]


def _stamp(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return []
    return [status.st_ino, status.st_size, status.st_ctime_ns]
