"""A kit as one plugin folder."""

import json
from contextlib import suppress
from pathlib import PurePosixPath

from handrail.config.plugins.manifests import MANIFESTS
from handrail.edits import File
from handrail.ship.bundle import Agent, Bundle, Files, Hook, Instructions, Item, Json, Server
from handrail.ship.commands import Home
from handrail.ship.reading.plugins import PORTABLE, find_manifest
from handrail.ship.state.parts import json_file, text_file
from handrail.ship.writing import contents

_HOOKS, _SERVERS = "hooks/hooks.json", ".mcp.json"
_ABOUT = ("version", "description", "author", "homepage", "repository", "license", "keywords")


def plugin_files(bundle: Bundle, home: Home, about: Json | None = None) -> dict[str, File]:
    """Every file of the plugin. `about` overrides fields of the manifest."""
    if bundle.is_plugin and find_manifest(bundle.folder) == PORTABLE:
        for (
            item
        ) in bundle.items:  # this format has a strict layout of its own, so it goes in as it is
            item.changes = []
        return {name: bundle.folder.read(name) for name in bundle.folder.names()}
    files = _rest_of_plugin(bundle) | bundle.carried
    for item in bundle.items:
        made = contents.files_of(bundle, item, home, home.path)
        if isinstance(item.content, Instructions):
            joined = contents.joined_instructions(bundle, item.content.folder)
            made = contents.instructions_as_rule(home.plugin, joined)
        item.outputs = [*made][:1] or _shared_output(item)
        files |= made | contents.adapter_files(item, "hooks")

    hooks = [hook for _, hook in bundle.contents(Hook)]
    if hooks:
        files[_HOOKS] = _json(bundle, _HOOKS, {"hooks": contents.hook_table(bundle, hooks, home)})
    servers = {
        item.name: contents.server_settings(server, "${SKILL_ROOT}")
        for item, server in bundle.contents(Server)
    }
    if servers:
        files[_SERVERS] = _json(bundle, _SERVERS, {"mcpServers": servers})
    searching = [_HOOKS, *(item.outputs[0] for item, _ in bundle.contents(Agent))]
    if any(home.marker.encode() in files[name].data for name in searching if name in files):
        files[home.marker] = text_file("The plugin's hooks find their folder by this file.\n")
    files[MANIFESTS[0]] = _json(
        bundle, MANIFESTS[0], _manifest(bundle, home.plugin) | (about or {})
    )
    return dict(sorted(files.items()))


def _rest_of_plugin(bundle: Bundle) -> dict[str, File]:
    """Scripts may read any file of their plugin, so all stays that is not written anew."""
    if not bundle.is_plugin:
        return {}
    taken = {item.source for item in bundle.items if isinstance(item.content, Files)}

    def stays(name: str) -> bool:
        path = PurePosixPath(name)
        top = "/".join(path.parts[:2])
        if top.startswith("skills/") and top not in taken and bundle.folder.has(f"{top}/SKILL.md"):
            return False  # a skill that was not chosen, or could not be read
        if path.name.lower() == "skill.md":
            return taken.isdisjoint((name, str(path.parent)))
        if str(path.parent) in ("skills", "agents", "commands") and path.suffix == ".md":
            return path.name == "README.md"
        return name not in (_HOOKS, _SERVERS)

    return {name: bundle.folder.read(name) for name in bundle.folder.names() if stays(name)}


def _manifest(bundle: Bundle, name: str) -> Json:
    given = bundle.manifest
    if bundle.dialect:  # its other fields point at what has now been moved into place
        given = {key: given[key] for key in _ABOUT if key in given}
    return {"name": name} | given | {"name": name}


def _json(bundle: Bundle, name: str, value: Json) -> File:
    """The source's own file if it says the same, and is saved as OpenHands needs."""
    if bundle.is_plugin and bundle.folder.has(name):
        with suppress(ValueError, RecursionError):
            if json.loads(bundle.folder.read(name).data.decode()) == value:
                return bundle.folder.read(name)
    return json_file(value)


def _shared_output(item: Item) -> list[str]:
    shared = {Hook: [_HOOKS], Server: [_SERVERS]}
    return shared.get(type(item.content), [])
