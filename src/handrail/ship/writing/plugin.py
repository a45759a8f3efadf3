"""Lay a bundle out as one plugin folder."""

import json
from contextlib import suppress
from pathlib import PurePosixPath

from handrail.config.plugins.manifests import MANIFESTS
from handrail.edits import File
from handrail.ship.bundle import Agent, Bundle, Files, Hook, Instructions, Json, Server
from handrail.ship.hook_commands import InstallLocation
from handrail.ship.reading.plugins import PORTABLE_MANIFEST, find_manifest
from handrail.ship.state.parts import json_file, text_file
from handrail.ship.writing import common

_HOOKS, _SERVERS = "hooks/hooks.json", ".mcp.json"
_SHARED_OUTPUTS: dict[type, list[str]] = {Hook: [_HOOKS], Server: [_SERVERS]}
_METADATA = ("version", "description", "author", "homepage", "repository", "license", "keywords")


def plugin_files(
    bundle: Bundle, location: InstallLocation, metadata: Json | None = None
) -> dict[str, File]:
    """Return every file of the plugin. `metadata` overrides fields of the manifest."""
    if bundle.is_plugin and find_manifest(bundle.folder) == PORTABLE_MANIFEST:
        for item in bundle.items:  # this format has its own strict layout, so is copied as it is
            item.changes = []
        return bundle.folder.read_all()
    files = _unconverted_files(bundle) | bundle.scripts
    for item in bundle.items:
        rendered = common.files_of(bundle, item, location, location.path)
        if isinstance(item.content, Instructions):
            joined = common.joined_instructions(bundle, item.content.folder)
            rendered = common.instructions_as_rule(location.plugin, joined)
        item.outputs = [*rendered][:1] or list(_SHARED_OUTPUTS.get(type(item.content), []))
        files |= rendered | common.adapter_files(item, "hooks")

    hooks = [hook for _, hook in bundle.contents(Hook)]
    if hooks:
        table = common.hook_table(bundle, hooks, location)
        files[_HOOKS] = _json_or_original(bundle, _HOOKS, {"hooks": table})
    servers = {
        item.name: common.server_settings(server, "${SKILL_ROOT}")
        for item, server in bundle.contents(Server)
    }
    if servers:
        files[_SERVERS] = _json_or_original(bundle, _SERVERS, {"mcpServers": servers})
    with_hooks = [_HOOKS, *(item.outputs[0] for item, _ in bundle.contents(Agent))]
    if any(location.marker.encode() in files[name].data for name in with_hooks if name in files):
        files[location.marker] = text_file("The plugin's hooks find their folder by this file.\n")
    manifest = _manifest(bundle, location.plugin) | (metadata or {})
    files[MANIFESTS[0]] = _json_or_original(bundle, MANIFESTS[0], manifest)
    return dict(sorted(files.items()))


def _unconverted_files(bundle: Bundle) -> dict[str, File]:
    """Return a source plugin's other files, all of which are kept since scripts may read them."""
    if not bundle.is_plugin:
        return {}
    taken = {item.source for item in bundle.items if isinstance(item.content, Files)}

    def is_kept(name: str) -> bool:
        path = PurePosixPath(name)
        top = "/".join(path.parts[:2])
        if top.startswith("skills/") and top not in taken and bundle.folder.has(f"{top}/SKILL.md"):
            return False  # a skill that was not chosen, or could not be read
        if path.name.lower() == "skill.md":
            return taken.isdisjoint((name, str(path.parent)))
        if str(path.parent) in ("skills", "agents", "commands") and path.suffix == ".md":
            return path.name == "README.md"
        return name not in (_HOOKS, _SERVERS)

    return {name: bundle.folder.read(name) for name in bundle.folder.names() if is_kept(name)}


def _manifest(bundle: Bundle, name: str) -> Json:
    given = bundle.manifest
    if bundle.dialect:  # its other fields point at what has now been moved into place
        given = {key: given[key] for key in _METADATA if key in given}
    return {"name": name} | given | {"name": name}


def _json_or_original(bundle: Bundle, name: str, value: Json) -> File:
    """Return `value` as JSON: the source's own file if that is plain UTF-8 and says the same."""
    if bundle.is_plugin and bundle.folder.has(name):
        with suppress(ValueError, RecursionError):
            if json.loads(bundle.folder.read(name).data.decode()) == value:
                return bundle.folder.read(name)
    return json_file(value)
