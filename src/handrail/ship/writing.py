"""Turn a `Bundle` into files: one plugin folder, or parts of a project's or user's own folders."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from handrail.config.plugins.manifests import MANIFESTS
from handrail.edits import File
from handrail.errors import HandrailError
from handrail.places import FLAT_PACKAGES
from handrail.ship import blocks
from handrail.ship.bundle import (
    Agent,
    Bundle,
    Checks,
    Files,
    Hook,
    Instructions,
    Item,
    Json,
    Server,
    slug,
)
from handrail.ship.hook_commands import PROJECT_ADAPTERS, InstallLocation, adapter, hook_group
from handrail.ship.markdown import MarkdownFile
from handrail.ship.parts import HOOKS, USER_SERVERS, Part, Parts, hook_part, json_file, text_file
from handrail.ship.reading.discovery import (
    METADATA,
    PORTABLE_MANIFEST,
    SERVERS_PLUGIN,
    find_manifest,
)
from handrail.ship.references import follow_move, relink
from handrail.ship.secrets import holds_secret

_PLUGIN_HOOKS, _PLUGIN_SERVERS = "hooks/hooks.json", ".mcp.json"
_SHARED_OUTPUTS: dict[type, list[str]] = {Hook: [_PLUGIN_HOOKS], Server: [_PLUGIN_SERVERS]}
PlaceServer = Callable[[Item, Json], Parts]


def plugin_files(
    bundle: Bundle, location: InstallLocation, metadata: Json | None = None
) -> dict[str, File]:
    """Return every file of the plugin. `metadata` overrides fields of the manifest."""
    checks = {item.source: each.file for item, each in bundle.contents(Checks)}
    if bundle.is_plugin and find_manifest(bundle.folder) == PORTABLE_MANIFEST:
        for item in bundle.items:  # this format has its own strict layout, so is copied as it is
            item.changes = []
        gone = {source.partition("#")[0] for source in bundle.unchosen}
        if split := gone & {item.source.partition("#")[0] for item in bundle.items if item.content}:
            raise HandrailError(f"this plugin's {min(split)} can be left out only as a whole")
        names = (
            name
            for name in bundle.folder.names()
            if gone.isdisjoint(map(str, (name, *Path(name).parents)))
        )
        return {name: bundle.folder.read(name) for name in names} | checks
    files = _unconverted_files(bundle) | bundle.scripts
    for item in bundle.items:
        rendered = _files_of(bundle, item, location, location.path)
        if isinstance(item.content, Instructions):
            joined = _joined_instructions(bundle, item.content.folder, location, "skills/rule.md")
            rendered = _instructions_as_rule(location.plugin, joined)
        elif isinstance(item.content, Checks):
            rendered = {item.source: item.content.file}
        item.outputs = [*rendered][:1] or list(_SHARED_OUTPUTS.get(type(item.content), []))
        files |= rendered | _adapter_files(item, "hooks")

    if hooks := [hook for _, hook in bundle.contents(Hook)]:
        table = _hook_table(bundle, hooks, location)
        files[_PLUGIN_HOOKS] = _json_or_original(bundle, _PLUGIN_HOOKS, {"hooks": table})
    if found := bundle.contents(Server):
        servers = {item.name: server_settings(server, "${SKILL_ROOT}") for item, server in found}
        files[_PLUGIN_SERVERS] = _json_or_original(bundle, _PLUGIN_SERVERS, {"mcpServers": servers})
    with_hooks = [_PLUGIN_HOOKS, *(item.outputs[0] for item, _ in bundle.contents(Agent))]
    if any(location.marker.encode() in files[name].data for name in with_hooks if name in files):
        files[location.marker] = text_file("The plugin's hooks find their folder by this file.\n")
    given, named = bundle.manifest, {"name": location.plugin}
    if bundle.dialect:  # its other fields point at what has now been moved into place
        given = {key: given[key] for key in METADATA if key in given}
    manifest = named | given | named | (metadata or {})  # the name comes first, and overrides
    files[MANIFESTS[0]] = _json_or_original(bundle, MANIFESTS[0], manifest)
    return dict(sorted(files.items()))


def _unconverted_files(bundle: Bundle) -> dict[str, File]:
    """Return a source plugin's other files, all of which are kept since scripts may read them."""
    if not bundle.is_plugin:
        return {}
    taken = {item.source for item in bundle.items if isinstance(item.content, Files)}
    microagents = {item.source for item in bundle.items if item.kind == "microagent"}

    def is_kept(name: str) -> bool:
        path = Path(name)
        if not bundle.unchosen.isdisjoint(map(str, (path, *path.parents))) or name in microagents:
            return False
        top = "/".join(path.parts[:2])
        if top.startswith("skills/") and top not in taken and bundle.folder.has(f"{top}/SKILL.md"):
            return False  # a skill that was not chosen, or could not be read
        if path.name.lower() == "skill.md":
            return taken.isdisjoint((name, str(path.parent)))
        if str(path.parent) in ("skills", "agents", "commands") and path.suffix == ".md":
            return path.name == "README.md"
        return name not in (_PLUGIN_HOOKS, _PLUGIN_SERVERS)

    return {name: bundle.folder.read(name) for name in bundle.folder.names() if is_kept(name)}


def _json_or_original(bundle: Bundle, name: str, value: Json) -> File:
    """Return `value` as JSON: the source's own file if that is plain UTF-8 and says the same."""
    if bundle.is_plugin and bundle.folder.has(name):
        with suppress(ValueError, RecursionError):
            if json.loads(bundle.folder.read(name).data.decode()) == value:
                return bundle.folder.read(name)
    return json_file(value)


@dataclass(frozen=True, slots=True)
class FlatLayout:
    """Turns a bundle's items into parts of a project's or user's own folders."""

    bundle: Bundle
    name: str  # labels the marked blocks
    location: InstallLocation
    servers: PlaceServer  # returns the parts for one MCP server
    user: bool = False

    def parts(self) -> Parts:
        found: Parts = {}
        for item in self.bundle.items:
            found |= self.parts_of(item)
        if self.bundle.in_place:
            return found
        root = self.location.path.removeprefix("~/")
        needed = self.bundle.scripts
        named = root.removeprefix(".agents/").encode()  # a relative link has only this much
        if self.bundle.is_plugin and any(named in file.data for file in found.values()):
            needed = self.bundle.folder.read_all() | needed
        return {Part(f"{root}/{name}"): file for name, file in needed.items()} | found

    def block(self, folder: str) -> Part:
        """Return the block of AGENTS.md for the instructions about `folder`.

        Once CLAUDE.md is cut down to `@AGENTS.md`, the block made from it is the only copy of
        its old text. So anything else that it then says gets a separate block.
        """
        label = f"{self.name} additions" if folder in self.bundle.imports_agents_md else self.name
        return Part(f"{folder}/AGENTS.md".lstrip("/"), f"block {label}")

    def parts_of(self, item: Item) -> Parts:
        bundle, content = self.bundle, item.content
        top = "~/.agents" if self.user else ".agents"
        files = _files_of(bundle, item, self.location, top)
        found: Parts = {}
        if isinstance(content, Instructions):
            output = ".agents/skills/rule.md" if self.user else self.block(content.folder).path
            joined = _joined_instructions(bundle, content.folder, self.location, output)
            if self.user:
                files = _instructions_as_rule(self.name, joined)
            else:
                found = {self.block(content.folder): text_file(f"{joined.text}\n")}
        elif isinstance(content, Hook):
            [group] = _hook_table(bundle, [content], self.location)[content.event]
            found = hook_part(HOOKS, content.event, group)
        elif isinstance(content, Server):
            root = self.location.path.replace("~", "${HOME}")
            found = self.servers(item, server_settings(content, root))
        elif isinstance(content, Checks):
            path = item.source.replace(".handrail", f"{FLAT_PACKAGES}/{self.name}", 1)
            found = {Part(path): content.file}
        found |= {Part(f".agents/{name}"): file for name, file in files.items()}
        item.outputs = [part.path for part in found][:1]
        own_folder = f"{self.location.path.removeprefix('~/')}/hooks"
        adapters = _adapter_files(item, PROJECT_ADAPTERS if bundle.in_place else own_folder)
        return found | {Part(name): file for name, file in adapters.items()}


def in_servers_plugin(item: Item, settings: Json) -> Parts:
    """Put a server in a plugin, the only place where the OpenHands SDK finds a project's."""
    metadata = {"name": Path(SERVERS_PLUGIN).name, "description": "This project's MCP servers"}
    found = {
        Part(f"{SERVERS_PLUGIN}/.mcp.json", f"server {item.name}"): json_file(settings),
        Part(f"{SERVERS_PLUGIN}/{MANIFESTS[0]}"): json_file(metadata),
    }
    if holds_secret(settings):
        found[Part(f"{SERVERS_PLUGIN}/.gitignore")] = text_file(".mcp.json\n")
        item.note("kept out of git, as it holds a secret; write ${NAME} in its place")
    return found


def in_user_file(item: Item, settings: Json) -> Parts:
    """Put a server in the user's mcp.json, the only place where the OpenHands CLI looks."""
    return {Part(USER_SERVERS, f"server {item.name}"): json_file(settings)}


def in_config_toml(bundle: Bundle, name: str, location: InstallLocation) -> PlaceServer:
    def place(item: Item, settings: Json) -> Parts:
        key, entry = _toml_entry(item.name, settings)
        if entry is None:
            item.skip("[mcp] has no place for its `headers` or `cwd`; add it as a plugin")
            return {}
        item.note_unread({"timeout"} & settings.keys() - entry.keys(), "[mcp] has no place for")
        found = (
            _toml_entry(each.name, server_settings(server, location.path))
            for each, server in bundle.contents(Server)
        )
        tables = [table for its_key, table in found if its_key == key and table]
        return {Part("config.toml", f"toml {name} {key}"): text_file(blocks.server_entries(tables))}

    return place


def nowhere(item: Item, _: Json) -> Parts:
    item.skip("a flat install takes MCP servers only with --mcp")
    return {}


def _toml_entry(name: str, settings: Json) -> tuple[str, Json | None]:
    if "command" in settings:
        entry: Json = {key: settings[key] for key in ("command", "args", "env") if key in settings}
        return "stdio_servers", None if "cwd" in settings else {"name": name, **entry}
    headers = dict(settings.get("headers", {}))
    entry = {"name": name, "url": settings["url"]}
    if headers.get("Authorization", "").startswith("Bearer "):
        entry["api_key"] = headers.pop("Authorization").removeprefix("Bearer ")
    implied = "sse" if entry["url"].rstrip("/").endswith("/sse") else "http"
    sse = settings.get("transport", implied) == "sse"
    if "timeout" in settings and not sse:
        entry["timeout"] = settings["timeout"]
    return "sse_servers" if sse else "shttp_servers", None if headers else entry


def _hook_table(bundle: Bundle, hooks: list[Hook], location: InstallLocation) -> Json:
    table: Json = {}
    for hook in hooks:
        group = hook_group(hook, location, from_plugin=bundle.is_plugin)
        if group not in table.setdefault(hook.event, []):
            table[hook.event].append(group)
    return table


def _adapter_files(item: Item, folder: str) -> dict[str, File]:
    names = dict.fromkeys(name for hook in item.hooks for name, *_ in hook.adapters)
    return {f"{folder}/{name}": adapter(name) for name in names}


def _files_of(bundle: Bundle, item: Item, location: InstallLocation, top: str) -> dict[str, File]:
    """Return a skill's, command's or agent's files. `top` is the future parent of `skills/`."""
    content = item.content
    if isinstance(content, Agent):
        hooks = {"hooks": _hook_table(bundle, content.hooks, location)} if content.hooks else {}
        body = content.document.body
        if not item.undecodable:
            body = follow_move(bundle, item, body, location, top)
        document = replace(content.document, fields=content.document.fields | hooks, body=body)
        return {content.path: document.file()}
    if not isinstance(content, Files):
        return {}
    file = content.files[content.path]
    if item.kind != "file":
        text = file.data.decode(errors="surrogateescape")
        text = follow_move(bundle, item, text, location, top)
        file = replace(file, data=text.encode(errors="surrogateescape"))
    return {**content.files, content.path: file}


def _instructions_as_rule(name: str, instructions: Instructions) -> dict[str, File]:
    """Return instructions as a rule, since OpenHands reads no plugin's or user's AGENTS.md."""
    name = slug(f"{name} {instructions.folder} instructions")
    scope = {"paths": [f"{instructions.folder}/**"]} if instructions.folder else {}
    return {f"skills/{name}.md": MarkdownFile({"name": name, **scope}, instructions.text).file()}


def _joined_instructions(
    bundle: Bundle, folder: str, location: InstallLocation, output: str
) -> Instructions:
    found = (pair for pair in bundle.contents(Instructions) if pair[1].folder == folder)
    texts = (relink(bundle, item, each.text, location, output) for item, each in found)
    return Instructions("\n\n".join(texts), folder)


def server_settings(server: Server, root: str) -> Json:
    settings: Json = json.loads(json.dumps(server.settings).replace("${PLUGIN_ROOT}", root))
    return settings
